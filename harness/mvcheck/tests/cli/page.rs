//! `report.html`, as a browser shows it.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::sandbox::{FAIL, PASS, Sandbox};

const HOSTILE: &str = "<img src=x.png><x-tag onclick='1'>\"&amp;</style></details>";

/// The least contrast of any visible text with what is behind it, as WCAG reckons it.
const LEAST_CONTRAST: &str = r"{
    const luminance = color => color.match(/[\d.]+/g).slice(0, 3).map(it => it / 255)
        .map(it => it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4)
        .reduce((sum, it, index) => sum + it * [0.2126, 0.7152, 0.0722][index], 0.05);
    const behind = it => {
        const color = getComputedStyle(it).backgroundColor;
        return color == 'rgba(0, 0, 0, 0)' ? behind(it.parentElement) : color;
    };
    const hasText = it => [...it.childNodes].some(node => node.nodeType == Node.TEXT_NODE && node.data.trim());
    const ratios = all('body *').filter(hasText).map(it => luminance(getComputedStyle(it).color) / luminance(behind(it)));
    return Math.min(...ratios.map(it => Math.max(it, 1 / it)));
}";

/// Two engines, a finding with a timeline, a refused view, and a table of mutants.
fn merged_report() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run("sim --mutant position-from-sequence --seeds 0..12 --out faulty", FAIL);
    sandbox.run("sim --engine model --seeds 0..40 --out model", PASS);
    sandbox.run("mutants emptied-group-kept --out mutants", PASS);
    let mut report = sandbox.report("model");
    let version = report["engines"][0]["version"].clone();
    report["refusals"] =
        json!([{ "engine": "model", "engine_version": version, "what": "view", "reason": "no", "count": 1 }]);
    sandbox.write("model/report.json", &report.to_string());
    sandbox.run("merge faulty model mutants --out all", FAIL);
    sandbox
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_is_whole_and_readable_in_light_and_dark_and_on_a_phone() {
    let sandbox = merged_report();
    let mut browser = Browser::start();
    let mut backgrounds = Vec::new();
    for (width, scheme) in [(1280, "light"), (375, "dark")] {
        browser.open(&sandbox.path("all/report.html"), width, scheme);
        assert_eq!(browser.requests.len(), 1, "{:?}", browser.requests);
        assert_eq!(browser.evaluate("document.body.innerText.trim().split(/\\s/)[0]"), "FAIL");
        assert_eq!(
            browser.evaluate("all('section > h2').map(it => it.innerText)"),
            json!([
                "Findings",
                "The run",
                "Findings over time",
                "Rules",
                "What was tested",
                "Refusals",
                "Logs and lag",
                "Mutants"
            ])
        );
        assert_eq!(
            browser.evaluate("all('.head .cells span').map(it => it.innerText)"),
            json!(["model", "the embedded engine"])
        );
        for part in [".timeline .dot", ".diff td", "#discovery .line", "#over-time .line", ".square", ".mutants td"] {
            assert_eq!(
                browser.evaluate(&format!("all('{part}')[0].getBoundingClientRect().width > 0")),
                true,
                "{part}"
            );
        }

        browser.evaluate("all('details:not([open]) > summary').forEach(it => it.click())");
        assert_eq!(browser.evaluate("all('.rule').every(it => it.checkVisibility())"), true);
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth"), true, "at {width}");
        let contrast = browser.evaluate(LEAST_CONTRAST);
        assert!(contrast.as_f64().unwrap() >= 4.5, "{scheme}: {contrast}");
        backgrounds.push(browser.evaluate("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);

    for link in browser.evaluate("all('a').map(it => it.getAttribute('href'))").as_array().unwrap() {
        let leads_somewhere = match link.as_str().unwrap().strip_prefix('#') {
            Some(id) => browser.evaluate(&format!("document.getElementById('{id}') != null")) == true,
            None => sandbox.path("all").join(link.as_str().unwrap()).is_file(),
        };
        assert!(leads_somewhere, "{link}");
    }
}

#[test]
fn a_page_opens_on_what_fails_it_and_then_on_the_users_views() {
    let sandbox = Sandbox::new();
    let schema = "CREATE TABLE t (id INT PRIMARY KEY, g INT); CREATE MATERIALIZED VIEW LOG ON t WITH (g);
        CREATE MATERIALIZED VIEW v REFRESH FAST AS SELECT g, COUNT(*) AS n FROM t GROUP BY g";
    sandbox.write("s.sql", schema);
    for (options, verdict, opening) in [
        ("", PASS, ["engines", "rules"]),
        ("--schema s.sql", PASS, ["views", "engines"]),
        ("--schema s.sql --mutant emptied-group-kept --fail-fast", FAIL, ["findings", "views"]),
    ] {
        sandbox.run(&format!("sim --seeds 0..20 {options} --out out"), verdict);
        let page = std::fs::read_to_string(sandbox.path("out/report.html")).unwrap();
        let sections = page.split("<section id=\"").skip(1).map(|rest| rest.split('"').next().unwrap());
        assert_eq!(sections.take(2).collect::<Vec<_>>(), opening, "{options}");
        assert_eq!(page.contains("wrong in "), verdict == FAIL, "{options}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn text_from_an_engine_makes_no_element() {
    let sandbox = merged_report();
    let mut browser = Browser::start();
    let mut report = sandbox.report("all");
    let finding = &mut report["findings"][0];
    for field in ["title", "summary", "script", "replay", "actual"] {
        finding[field] = HOSTILE.into();
    }
    finding["features"] = json!([HOSTILE]);
    finding["extra"] = json!([HOSTILE]);
    finding["steps"][0] = json!({ "connection": HOSTILE, "sql": HOSTILE, "remark": HOSTILE });
    finding["timeline"][0] = json!({ "second": 0, "lane": HOSTILE, "text": HOSTILE, "step": finding["steps"][0] });
    report["mutants"][0]["name"] = HOSTILE.into();
    report["engines"][0]["notes"] = json!([HOSTILE]);
    sandbox.write("hostile.json", &report.to_string());
    sandbox.run("merge hostile.json --out hostile", FAIL);

    browser.open(&sandbox.path("hostile/report.html"), 1280, "light");
    assert_eq!((browser.evaluate("all('img, x-tag, [onclick]').length"), browser.requests.len()), (0.into(), 1));
    let shown = browser.evaluate(&format!("document.body.textContent.split({}).length - 1", Value::from(HOSTILE)));
    assert!(shown.as_u64() >= Some(10), "{shown}");
}
