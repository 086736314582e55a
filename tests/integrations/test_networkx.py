import networkx as nx
import pytest

from streamtemp import Engine
from streamtemp.errors import InputError
from streamtemp.integrations.networkx import graphs, push_graph


def test_a_pushed_graph_becomes_a_window():
    engine, club = Engine("1", "edgebank", undirected=True), nx.karate_club_graph()
    push_graph(engine, club, 1977, weight="weight")
    (report,) = engine.flush()
    assert (report.start, report.edges, report.new_nodes) == (1977, 78, 34)
    assert engine.score(range(34), 0).tolist() == [club.has_edge(node, 0) for node in range(34)]


def test_each_window_becomes_a_graph_in_the_users_ids():
    batches = [(["a", "a", "b"], ["b", "b", "a"], 0, [1, 2, 4]), ("b", "c", 1)]
    first, second = graphs(batches, "1")
    assert dict(nx.get_edge_attributes(first, "weight")) == {("a", "b"): 3, ("b", "a"): 4}
    assert list(second.edges) == [("b", "c")] and second.graph["window"] == 2
    assert next(graphs(batches, "1", undirected=True))["a"]["b"]["weight"] == 7
    assert (("src", "b"), ("dst", "a")) in next(graphs(batches, "1", bipartite=True)).edges


@pytest.mark.parametrize("options", [{}, {"bipartite": True, "undirected": True}])
def test_edges_without_a_direction_are_not_given_one_by_chance(options):
    engine = Engine("1", "edgebank", **options)
    with pytest.raises(InputError, match="no direction"):
        push_graph(engine, nx.Graph([("a", "b")]), 0)
    push_graph(engine, nx.DiGraph([("a", "b")]), 0)
    assert engine.status()["events"]["read"] == 1
