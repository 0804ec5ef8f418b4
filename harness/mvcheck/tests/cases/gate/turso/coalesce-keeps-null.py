"""A view's COALESCE gives NULL in place of its fallback."""

import planting

planting.in_definitions(r"COALESCE\(([\w.]+), (?:-?[\w.]+|'[^']*')\)", r"COALESCE(\1, NULL)")
