//! Runs the Golden Liquid suite, given the path of its `golden_liquid.json`. The run fails if a template renders
//! differently here than in Liquid.

use std::error::Error;

use templating::{Escaping, Template, Variables};
use toolcell_sdk::{Value, exact};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args().nth(1).ok_or("give the path of golden_liquid.json")?;
    let suite = exact::parse(&std::fs::read_to_string(path)?)?;
    let (mut passed, mut refused, mut accepted, mut different) = (0, 0, 0, 0);
    for case in suite["tests"].as_array().ok_or("the file has no `tests`")? {
        match render(case) {
            Err(_) if case["invalid"] == true => passed += 1,
            Ok(output) if is_expected(case, &output) => passed += 1,
            Err(error) => {
                refused += 1;
                println!("refused: {}: {error:.100}", case["name"], error = error.to_string());
            }
            Ok(output) if case["invalid"] == true => {
                accepted += 1;
                println!("accepted: {} gives {output:?}", case["name"]);
            }
            Ok(output) => {
                different += 1;
                println!("different: {} gives {output:?}, not {}", case["name"], case["result"]);
            }
        }
    }
    println!(
        "{passed} pass, {refused} are refused, {accepted} that Liquid refuses are accepted, {different} differ silently"
    );
    if different == 0 { Ok(()) } else { Err("some cases differ silently".into()) }
}

fn render(case: &Value) -> Result<String, templating::Error> {
    let template = Template::parse(case["template"].as_str().unwrap_or_default())?;
    template.render(Escaping::Text, Variables { named: &[], members_of: &case["data"] })
}

fn is_expected(case: &Value, output: &str) -> bool {
    case["result"] == output
        || case["results"].as_array().is_some_and(|all| all.iter().any(|it| it == output))
}
