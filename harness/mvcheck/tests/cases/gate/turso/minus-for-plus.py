"""A view computes `a - b` for `a + b`."""

import planting

planting.in_definitions(r" \+ ", r" - ")
