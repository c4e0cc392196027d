import pytest

from spadelab.cli import main


@pytest.mark.parametrize(
    ("cause", "ending"), [(KeyboardInterrupt(), SystemExit), (ValueError(), SystemError)]
)
def test_ctrl_c_inside_a_kernel_ends_quietly(monkeypatch, cause, ending):
    def kernel():
        raise SystemError("returned a result with an exception set") from cause

    monkeypatch.setattr(main, "build_app", lambda: kernel)
    with pytest.raises(ending):
        main.main()
