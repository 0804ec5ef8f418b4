mvcheck::test_engine!(mvcheck_example::Recomputing::open);
