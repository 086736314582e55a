import json

import pytest

from streamtemp.cli import main


@pytest.fixture
def run(capsys):
    def command(*arguments, fails=False):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert bool(ended.value.code) == fails, printed.err
        return printed.err if fails else json.loads(printed.out) if "--json" in arguments else printed.out

    return command
