//! The progress bar. A build without the command line has none.

#[cfg(feature = "cli")]
pub(super) use terminal::Bar;

#[cfg(feature = "cli")]
mod terminal {
    use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

    const STEPS: u64 = 1000;

    pub struct Bar(ProgressBar);

    impl Bar {
        pub fn on_terminal() -> Option<Self> {
            let style = ProgressStyle::with_template("{bar:12} {wide_msg}").ok()?;
            let bar = ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
            (!bar.is_hidden()).then_some(Self(bar))
        }

        pub fn show(&self, fraction_done: f64, line: String) {
            self.0.set_position((fraction_done * STEPS as f64) as u64);
            self.0.set_message(line);
        }
    }
}

#[cfg(not(feature = "cli"))]
pub(super) enum Bar {}

#[cfg(not(feature = "cli"))]
impl Bar {
    pub fn on_terminal() -> Option<Self> {
        None
    }

    pub fn show(&self, _: f64, _: String) {}
}
