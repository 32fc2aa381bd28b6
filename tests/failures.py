"""Checks on a failure that go by its code and remedies, since its sentences may be reworded."""

import json
from unittest.mock import ANY


class Failure(dict):
    """An error as --json prints it, with the text that went to standard error."""

    def __init__(self, code, stdout, stderr):
        super().__init__(json.loads(stdout.splitlines()[-1]))
        self.stderr = stderr
        assert self["code"] == code, stderr

    def names(self, *names):
        """Require that the message names these values, files, columns or properties."""
        assert all(name in self.stderr for name in names), self.stderr
        return self

    def advises(self, option, value=ANY):
        """Require a remedy that sets this option."""
        settings = [setting for remedy in self["remedies"] for setting in remedy.get("options", [remedy])]
        assert (option, value) in [(setting.get("option"), setting.get("value")) for setting in settings], self
        return self
