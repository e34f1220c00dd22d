use serde_json::{Value as Json, json};

use super::*;

fn options() -> Options {
    Options::new("2024-03-05T14:07:09Z".parse().unwrap())
}

fn render(text: &str, data: &Json) -> Result<String, Error> {
    Template::parse(text)?.render(data, &options())
}

fn failure(text: &str) -> String {
    render(text, &json!({})).map(|output| output.len()).unwrap_err().to_string()
}

/// Each case is a template and what Go with Sprig 3.3 made of it: null for an error.
#[test]
fn agrees_with_the_answers_recorded_from_go() {
    let recorded: Json = serde_json::from_str(include_str!("../testdata/recorded.json")).unwrap();
    let differs = |case: &Json| {
        let got = render(case[0].as_str().unwrap(), &recorded["data"]);
        (got.as_deref().ok() != case[1].as_str()).then(|| format!("{}\n  got  {got:?}\n  want {}", case[0], case[1]))
    };
    let differences: Vec<String> = recorded["cases"].as_array().unwrap().iter().filter_map(differs).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn a_missing_key_follows_the_option() {
    let data = json!({"labels": {"a": "b"}, "null": null});
    let cases = [
        ("default", "{{.x}} {{.x.y}} {{.labels.x}}", Some("<no value> <no value> <no value>")),
        ("default", r#"[{{index .labels "x"}}] {{index . "x"}}"#, Some("[] <no value>")),
        ("zero", "{{.x}} [{{.labels.x}}]", Some("<no value> []")),
        ("zero", "{{.x.y}}", None),
        ("error", r#"{{.x | default "d"}}"#, None),
        ("error", r#"{{.null}} {{dig "x" "d" .}} {{index . "x" | default "d"}}"#, Some("<no value> d d")),
    ];
    for (mode, text, wanted) in cases {
        let options = Options { text_maps: &["labels"], ..options() }.with(&[format!("missingkey={mode}")]).unwrap();
        assert_eq!(Template::parse(text).unwrap().render(&data, &options).ok().as_deref(), wanted, "{mode} {text}");
    }
    assert!(options().with(&["missingkey=no"]).is_err());
}

#[test]
fn errors_say_where() {
    let cases = [
        ("a\n é {{if false}}{{nope}}{{end}}", r#"line 2, column 18: function "nope" not defined"#),
        (r#"{{env "HOME"}}"#, r#"line 1, column 3: function "env" is not supported"#),
        ("x{{if .a}}y", "line 1, column 2: this block has no {{end}}"),
        ("x{{end}}y", "line 1, column 2: unexpected {{end}}"),
        ("{{if 1}}{{$a := 1}}{{end}}{{$a}}", r#"line 1, column 29: undefined variable "$a""#),
        ("\n{{.a | lower}}", "line 2, column 8: error calling lower: invalid value; expected string"),
        ("{{$a := 1}}{{$a.b}}", "line 1, column 14: at <$a.b>: can't evaluate field b in type int"),
    ];
    for (text, wanted) in cases {
        assert_eq!(failure(text), wanted);
    }
}

#[test]
fn the_time_is_the_given_one() {
    let text = r#"{{now | date "2006-01-02 15:04"}} {{now | dateModify "-90m" | ago}} {{(now).Unix}}"#;
    assert_eq!(render(text, &Json::Null).unwrap(), "2024-03-05 14:07 1h30m0s 1709647629");
}

#[test]
fn a_change_to_the_data_lasts_for_one_render() {
    let template = Template::parse(r#"{{.n}}{{$_ := set . "n" 2}}{{.n}}"#).unwrap();
    let data = json!({"n": 1});
    assert_eq!([(); 2].map(|()| template.render(&data, &options()).unwrap()), ["12", "12"]);
}

#[test]
fn slugs() {
    let cases = [
        ("Feature/ÜBER_größe & more", 50, true, "feature-uber-grosse-and-more"),
        ("one-two-three", 9, true, "one-two"),
        ("one-two-three", 9, false, "one-two-t"),
        ("onetwothree", 4, true, "onet"),
        ("--it's 🚀 done--", 0, true, "its-done"),
    ];
    for (text, max_length, smart, wanted) in cases {
        assert_eq!(slug(text, max_length, smart), wanted);
    }
    assert_eq!(normalize(&format!("_Ab.{}", "c".repeat(300))), format!("ab.{}", "c".repeat(249)));
}

#[test]
fn no_template_runs_away() {
    let cases = [
        ("{{range 9999999999}}{{end}}", "too much"),
        ("{{range 99999}}{{repeat 999 `x`}}{{end}}", "4 MiB"),
        ("{{repeat 9999999999999 `x`}}", "too much"),
        ("{{until 9999999999}}", "too much"),
        ("{{indent 9999999 (repeat 9999 \"\\n\")}}", "too much"),
        ("{{printf `%999999999999d` 1}}", "too much"),
        ("{{replace `` (repeat 99999 `x`) (repeat 99999 `y`)}}", "too much"),
        ("{{regexReplaceAll `.*[^A]|A` (repeat 99999 `A`) ``}}", "too much"),
        ("{{$p := repeat 999 `(`}}{{range 9999}}{{$_ := regexMatch $p ``}}{{end}}", "too much"),
        ("{{$s := `x`}}{{range 99}}{{$s = print $s $s}}{{end}}", "too much"),
        ("{{$l := list}}{{range 99}}{{$l = list $l $l}}{{end}}", "too much"),
        ("{{$l := list}}{{range 9999}}{{$l = list $l}}{{end}}", "nests deeper"),
        ("{{$d := dict}}{{set $d `d` $d}}", "contains itself"),
        (
            "{{$r := dict}}{{$d := $r}}{{range 30000}}{{$n := dict}}{{$_ := set $d `n` $n}}{{$d = $n}}{{end}}{{$r}}",
            "nests deeper",
        ),
        ("{{define `t`}}{{template `t`}}{{end}}{{template `t`}}", "nest deeper"),
        (&format!("{{{{if 0}}}}{}{{{{end}}}}", "{{else if 0}}".repeat(9999)), "nest deeper"),
        (&format!("{{{{{}1{}}}}}", "(".repeat(9999), ")".repeat(9999)), "depth"),
    ];
    for (text, wanted) in cases {
        assert!(failure(text).contains(wanted), "{text:.80}: {}", failure(text));
    }
}

#[test]
fn no_call_and_no_syntax_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    let operands = [
        "0",
        "-1",
        "3",
        "9223372036854775807",
        "-9223372036854775808",
        "1e308",
        "``",
        "`é.1`",
        "`%[9]*d`",
        "nil",
        ".",
        "now",
        "(list 1 `a`)",
    ];
    for name in functions::names() {
        for _ in 0..40 {
            let count = random.usize(..4);
            let arguments: Vec<&str> = (0..count).map(|_| operands[random.usize(..operands.len())]).collect();
            // Huge counts are the business of the test above, and slow without optimisation.
            if !name.starts_with("until") && name != "seq" {
                let _ = render(&format!("{{{{{name} {}}}}}", arguments.join(" ")), &json!({"a": {}}));
            }
        }
    }
    let pieces = [
        "{{",
        "}}",
        "{{- ",
        " -}}",
        "if ",
        "else",
        "end",
        "range ",
        "define ",
        "block ",
        "template ",
        "\"a\"",
        "(",
        ")",
        "|",
        "$a",
        ":=",
        ",",
        ".a",
        " ",
        "é",
        "'",
        "/*",
        "*/",
        "1",
    ];
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let _ = render(&format!("{{{{{text}}}}}"), &json!({}));
    }
}

#[test]
fn yaml_reads_back_as_it_was() {
    let mut random = fastrand::Rng::with_seed(2);
    let pieces = [
        "a",
        " ",
        "\n",
        ":",
        "#",
        "-",
        "'",
        "\"",
        "1",
        "no",
        "é",
        "\t",
        "\\",
        "word word word word word word word word ",
    ];
    for _ in 0..2000 {
        let text: String = (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let data = json!({"k": [text, {"k": text}], "z": 1});
        let written = render("{{toYaml .}}", &data).unwrap();
        assert_eq!(trueup_object::yaml::read(written.as_bytes()).unwrap()[0].value, data, "{written}");
    }
}
