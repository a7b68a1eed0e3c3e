from .assertions import Inconclusive as Inconclusive
from .assertions import Refuted as Refuted
from .assertions import assert_equivalent as assert_equivalent
from .assertions import assert_greater as assert_greater
from .assertions import assert_less as assert_less
from .lab import Lab as Lab
