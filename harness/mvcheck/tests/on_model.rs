//! The suites' literal results come from the rules, so the model must give them too.

mvcheck::test_engine!(|| Ok(mvcheck_model::ModelEngine::default()));
