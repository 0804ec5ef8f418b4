"""A view computes MAX for MIN."""

import planting

planting.in_definitions(r"MIN\(", r"MAX(")
