"""A view that groups one table without a filter leaves out the rows whose first key is NULL."""

import planting

planting.in_definitions(r"( FROM \w+(?: AS \w+)?)( GROUP BY ([a-z][\w.]*))", r"\1 WHERE \3 IS NOT NULL\2")
