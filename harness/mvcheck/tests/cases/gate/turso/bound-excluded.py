"""A view takes `<=` for `<`."""

import planting

planting.in_definitions(r" <= ", r" < ")
