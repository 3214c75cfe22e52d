import pytest


@pytest.mark.parametrize(
    ("flags", "printed"),
    [
        ([], "Hello, World!"),
        (["--print", "full_greeting"], "Hello, World!"),
        (["--who", "moon"], "Hello, Moon!"),
        (["--with-module", "swedish"], "Hej, World!"),
    ],
)
def test_the_greeting(example, flags, printed):
    assert example("hello_modules").cli("run", *flags).stdout == printed + "\n"
