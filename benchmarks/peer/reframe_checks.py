"""N trivial tests for ReFrame: reframe -C reframe_settings.py -c reframe_checks.py -r"""

import os

import reframe as rfm
import reframe.utility.sanity as sn
from reframe.core.builtins import parameter, sanity_function


@rfm.simple_test
class Echo(rfm.RunOnlyRegressionTest):
    i = parameter(range(int(os.getenv("N", "1"))))
    valid_systems = ["*"]
    valid_prog_environs = ["*"]
    sourcesdir = None
    time_limit = "5m"
    executable = os.getenv("COMMAND", "echo hello")

    @sanity_function
    def said_hello(self):
        return sn.assert_found(r"^hello$", self.stdout)
