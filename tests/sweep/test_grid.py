import pytest

from streamtemp import StreamtempError
from streamtemp.sweep.grid import parse_grid, variants


def labels(models, *axes, **settings):
    return [str(variant) for variant in variants(models.split(","), settings, parse_grid(axes))]


def test_a_model_without_a_setting_runs_once_and_not_for_each_value():
    assert labels("retrofit,static,recency", "alpha=1,10", "dim=8") == [
        "retrofit alpha=1 dim=8",
        "retrofit alpha=10 dim=8",
        "static dim=8",
        "recency",
    ]


def test_an_inner_setting_varies_only_under_the_parts_that_have_it():
    assert labels("retrofit", "base.p=0.5,2", "base=spectral,node2vec") == [
        "retrofit base=spectral",
        "retrofit base=node2vec base.p=0.5",
        "retrofit base=node2vec base.p=2",
    ]


def test_a_models_own_value_overrides_a_plain_one_and_the_grid_overrides_set():
    found = variants(["retrofit", "static"], {"dim": 4, "static.dim": 16}, {"dim": [8, 32]})
    assert [(variant.model, variant.effective["dim"]) for variant in found] == [
        ("retrofit", 8),
        ("retrofit", 32),
        ("static", 16),
    ]


def test_values_that_mean_the_same_run_once():
    assert labels("retrofit,retrofit", "alpha=1,1.0", "alpha=[1, 'auto']") == [
        "retrofit alpha=1",
        "retrofit alpha=auto",
    ]


@pytest.mark.parametrize(
    ("axes", "cause"),
    [
        (["alpha=1,-1"], "retrofit: The setting alpha cannot be '-1'"),
        (["base=spectral,magic"], "no base 'magic'"),
        (["alpah=1,2"], "has the setting 'alpah'. They have: .*alpha"),
        (["static.alpha=1"], "has the setting 'static.alpha'"),
        (["base.p=1,2"], "has the setting 'base.p'"),
        (["alpha"], "NAME=VALUE"),
        (["alpha=1,,2"], "NAME=VALUE"),
        (
            [f"{name}={','.join(map(str, range(2, 42)))}" for name in ("dim", "alpha", "sweeps")],
            "64,040 runs",
        ),
    ],
)
def test_a_mistake_is_named(axes, cause):
    with pytest.raises(StreamtempError, match=cause):
        labels("retrofit,static", *axes)
