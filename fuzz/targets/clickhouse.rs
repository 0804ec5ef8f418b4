#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    mvcheck_fuzz::clickhouse::check(bytes);
});
