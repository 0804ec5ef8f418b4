use mvcheck_example::Recomputing;

mvcheck::test_engine!(Recomputing::open, baseline = Recomputing::open);
