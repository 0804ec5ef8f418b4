"""A join without aggregates holds each row once, however many pairs give it."""

import planting

PLAIN_JOIN = r"(?!DISTINCT |.*(?:GROUP BY|SELECT|(?:COUNT|SUM|AVG|MIN|MAX)\())(?=.* JOIN )"

planting.in_definitions(rf"(VIEW \w+ AS SELECT ){PLAIN_JOIN}", r"\1DISTINCT ")
