use super::*;
use crate::model::{Format, INVENTED};

#[test]
fn owed_results_come_first_and_replace_the_clients() {
    let owed = json!({ "type": "shell_call_output", "call_id": "a" });
    let own = |id| json!({ "type": "function_call_output", "call_id": id });
    let text = json!({ "type": "text", "text": "Go" });
    let step = json!({ "type": "user_input", "content": [text] });
    let cases: [(Format, Value, Value); 5] = [
        (OpenAiResponses, json!({ "input": [own("a"), own("b")] }), json!([owed, own("b")])),
        (OpenAiResponses, json!({ "input": "Go" }), json!([owed, said("user", "Go")])),
        (OpenAiResponses, json!({ "model": "m" }), json!([owed])),
        (GeminiInteractions, json!({ "input": "Go" }), json!([owed, step])),
        (GeminiInteractions, json!({ "input": text }), json!([owed, step])),
    ];
    for (format, body, input) in cases {
        let edited = read(&body, |it| it.with_results(format, &[owed.to_string()])).unwrap();
        assert_eq!(edited.parse::<Value>().unwrap()["input"], input);
    }
}

#[test]
fn only_a_rewritten_turn_loses_its_reasoning_and_ids() {
    let reasoning = |id| json!({ "type": "reasoning", "id": id, "encrypted_content": "e" });
    let call = |id: &str| json!({ "type": "function_call", "id": id, "call_id": "c" });
    let output = json!({ "type": "function_call_output", "call_id": "c" });
    let thoughts = json!({ "type": "reasoning", "id": "r", "content": [{ "text": "So." }] });
    let notice = json!({ "id": format!("msg{INVENTED}0"), "role": "assistant" });
    let reference = |id: &Value| json!({ "type": "item_reference", "id": id });
    let untouched = [reasoning("rs_0"), call("fc_0"), output];
    for (turn, expected) in [
        (
            json!([reasoning("rs_1"), notice, reasoning("rs_2"), call("fc_2"), reasoning("rs_3")]),
            json!([{ "role": "assistant" }, { "type": "function_call", "call_id": "c" }]),
        ),
        (json!([thoughts, notice]), json!([thoughts, { "role": "assistant" }])),
        (json!([reference(&json!("rs_1")), reference(&notice["id"])]), json!([])),
    ] {
        let around = |turn: &Value| {
            let input = [&untouched, &turn.as_array().unwrap()[..], &untouched[2..], &untouched];
            json!({ "input": input.concat() })
        };
        assert!(read(&around(&turn), |request| request.replays_rewrite()));
        let edited = read(&around(&turn), |request| request.with_rewrites_unlinked()).unwrap();
        assert_eq!(edited.parse::<Value>().unwrap(), around(&expected));
        assert!(!read(&around(&expected), |request| request.replays_rewrite()));
    }
}
