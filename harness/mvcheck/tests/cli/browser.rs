//! Headless Chromium, driven through its DevTools pipe. It opens no port.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
    --disable-background-networking --disable-component-update --disable-sync";

pub struct Browser {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    /// What the page has asked for.
    pub requests: Vec<String>,
    has_loaded: bool,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        // The pipe is descriptors 3 and 4. A browser that hangs is ended, and the test fails on its silence.
        command.args(["-c", r#"exec timeout 120 chromium "$@" 3<&0 4>&1 >/dev/null 2>&1"#, "sh"]);
        command.args(FLAGS.split_whitespace()).arg(format!("--user-data-dir={}", profile.path().display()));
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let mut browser =
            Self { child, replies, session: Value::Null, requests: Vec::new(), has_loaded: false, _profile: profile };

        let target = browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.session =
            browser.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take();
        browser.call("Network.enable", json!({}));
        browser.call("Page.enable", json!({}));
        browser
    }

    pub fn open(&mut self, page: &Path, width: u32, scheme: &str) {
        let screen = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
        let media = json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
        self.call("Emulation.setEmulatedMedia", media);
        self.requests = Vec::new();
        self.has_loaded = false;
        self.call("Page.navigate", json!({ "url": url::Url::from_file_path(page).unwrap().as_str() }));
        while !self.has_loaded {
            self.receive();
        }
    }

    /// The value of a JavaScript expression, in which `all(selector)` is an array of elements.
    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let expression = format!("(all => {expression})(selector => [...document.querySelectorAll(selector)])");
        let mut reply = self.call("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
        assert!(reply["exceptionDetails"].is_null(), "{reply}");
        reply["result"]["value"].take()
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": params });
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        write!(self.child.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        let mut reply = std::iter::repeat_with(|| self.receive()).find(|message| message["id"] == 1).unwrap();
        assert!(reply["error"].is_null(), "{method}: {reply}");
        reply["result"].take()
    }

    fn receive(&mut self) -> Value {
        let mut bytes = Vec::new();
        self.replies.read_until(0, &mut bytes).unwrap();
        assert_eq!(bytes.pop(), Some(0), "`chromium` has ended, or is not on the path");
        let message: Value = serde_json::from_slice(&bytes).unwrap();
        match message["method"].as_str() {
            Some("Network.requestWillBeSent") => self.requests.push(message["params"]["request"]["url"].to_string()),
            Some("Page.loadEventFired") => self.has_loaded = true,
            _ => {}
        }
        message
    }
}

/// Chromium ends when its pipe closes, which `wait` does first.
impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
