use serde_json::json;

use super::*;

/// Where the parser is stricter or more lenient about syntax than kubectl's.
const KNOWN_DIFFERENCES: [&str; 3] = [r##"v: "a"#c"##, r#"v: "\/""#, "v: [-, a]"];

fn values(bytes: &[u8]) -> Vec<Value> {
    read(bytes).unwrap().into_iter().map(|document| document.value).collect()
}

#[test]
fn agrees_with_answers_recorded_from_kubectl() {
    let samples: Vec<Value> =
        serde_json::from_str(include_str!("../../tests/data/yaml-as-kubectl-reads-it.json")).unwrap();
    for sample in samples.iter().filter(|sample| !KNOWN_DIFFERENCES.contains(&sample["case"].as_str().unwrap())) {
        let got =
            read(sample["doc"].as_str().unwrap().as_bytes()).map_or(json!("ERR"), |all| all[0].value["v"].clone());
        let mut want = sample["want"].clone();
        json::normalise_numbers(&mut want);
        assert_eq!(got, want, "{}", sample["case"]);
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "---\n# a comment\n---\na: |\n  grüße\n  again\n--- # another\nb: 1\n---\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [clean.into(), format!("\u{feff}{clean}").into(), clean.replace('\n', "\r\n").into(), utf16] {
        assert_eq!(values(&saved), [json!({"a": "grüße\nagain\n"}), json!({"b": 1})]);
    }
    assert_eq!(read(b"a: 1\nb: gr\xfc\n").unwrap_err().line, 2);
    assert!(read(b"\0a\0:\0 \x001").unwrap_err().problem.contains("UTF-16"));
}

#[test]
fn json_objects_may_follow_each_other() {
    let found = read(b"{\"a\": 1.0}\n\n{\"b\": 2}\n").unwrap();
    let found: Vec<_> = found.into_iter().map(|document| (document.line, document.value)).collect();
    assert_eq!(found, [(1, json!({"a": 1})), (3, json!({"b": 2}))]);
}

#[test]
fn traps_are_reported_with_their_lines() {
    let text = b"kind: A\nbase: &base {a: 1}\ndata: {off: x, true: y, <<: *base, a: 2}\nkind: B\n";
    let expected = [
        Trap::BooleanKey { line: 3, written: "off".into(), read: false },
        Trap::RepeatedKey { line: 4, key: "kind".into(), depth: 0 },
    ];
    assert_eq!(read(text).unwrap()[0].traps, expected);
}

#[test]
fn input_that_would_exhaust_memory_or_stack_is_refused() {
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 10].join(", "));
    let wide = format!("l0: &l0 word\n{}", (1..10).map(level).collect::<String>());
    let deep = format!("l0: &l0 x\n{}", (1..400).map(|n| format!("l{n}: &l{n} [*l{}]\n", n - 1)).collect::<String>());
    for (text, problem) in [(wide, "aliases"), (deep, "deep"), ("[".repeat(200_000), ""), ("a: &a [*a]".into(), "")] {
        assert!(read(text.as_bytes()).unwrap_err().problem.contains(problem));
    }
}

#[test]
fn what_is_written_reads_back() {
    let words =
        ["yes", "n", "0644", "1e3", "1_000", "0x1F", "~", "", " a", "a: b", "- a", "a\nb\n", "a\n\n", "#", "<<", "ü"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let mut word = || words[random.usize(..words.len())];
        let value = json!({word(): [word(), {word(): word()}, [], {}, 1, 0.5, null]});
        assert_eq!(values(write(&value).as_bytes()), std::slice::from_ref(&value), "{}", write(&value));
    }
}
