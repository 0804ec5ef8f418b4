"""A filter takes its first AND for OR."""

import planting

planting.in_definitions(r"( WHERE (?:(?!BETWEEN).)*?) AND ", r"\1 OR ")
