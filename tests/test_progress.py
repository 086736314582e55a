import numba
import pytest

from streamtemp import progress


def compile_twice():
    double = numba.njit(lambda number: 2 * number)
    assert double(1) == double(1.0) == 2
    return double


def test_a_terminal_is_told_once_that_kernels_are_compiling(capsys, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setattr(progress, "PAUSE", 1000)
    with progress.Messages().compiling():
        double = compile_twice()
    assert capsys.readouterr().err.count("Compiling") == 1
    with progress.Messages().compiling():
        double(2)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(("pause", "told"), [(0, True), (1000, False)])
def test_a_log_file_is_told_of_compiling_only_if_it_lasts(capsys, monkeypatch, pause, told):
    monkeypatch.setattr(progress, "PAUSE", pause)
    with progress.Messages().compiling():
        compile_twice()
    said = capsys.readouterr().err
    assert ("Compiling" in said, "kernels so far" in said) == (told, told)
