"""A UNION loses all but its first branch."""

import planting

planting.in_definitions(r" UNION .*", r"")
