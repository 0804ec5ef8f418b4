"""A view ignores DISTINCT."""

import planting

planting.in_definitions(r"SELECT DISTINCT ", r"SELECT ")
