use std::time::Duration;

use serde_json::{Value as Json, json};

use super::server::{Response, Server};
use super::{KEY, call, project, traced};
use crate::support::Ran;

pub fn start(index: u32, block: Json) -> Json {
    json!({"type": "content_block_start", "index": index, "content_block": block})
}

fn delta(index: u32, field: &str, piece: &str) -> Json {
    json!({"type": "content_block_delta", "index": index, "delta": {field: piece}})
}

fn words(text: &str) -> Vec<Json> {
    let pieces = text.chars().map(|piece| delta(0, "text", &piece.to_string()));
    [start(0, json!({"type": "text", "text": ""}))].into_iter().chain(pieces).collect()
}

pub fn watering() -> Vec<Json> {
    vec![
        start(1, json!({"type": "tool_use", "id": "t1", "name": "water", "input": {}})),
        delta(1, "partial_json", r#"{"bed": "nor"#),
        delta(1, "partial_json", r#"th", "amount": 2.5}"#),
    ]
}

fn events(content: Vec<Json>, stop: &str) -> Vec<Json> {
    let usage = json!({
        "input_tokens": 10,
        "cache_creation_input_tokens": 200,
        "cache_read_input_tokens": 3000,
        "output_tokens": 1,
    });
    let head =
        [json!({"type": "message_start", "message": {"usage": usage}}), json!({"type": "ping"})];
    let usage = json!({"output_tokens": 5, "input_tokens": null});
    let tail = [
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}),
        json!({"type": "message_stop"}),
    ];
    [&head[..], &content, &tail].concat()
}

pub fn reply(content: Vec<Json>, stop: &str) -> Response {
    Response::events(&events(content, stop))
}

fn refusal(status: u16, headers: &str, error: Json) -> Response {
    Response::new(status, headers, json!({"type": "error", "error": error}))
}

fn run(action: &str, script: impl IntoIterator<Item = Response>) -> (Ran, Server) {
    let server = Server::new(script);
    (call(&project("anthropic", &server, ""), action), server)
}

#[test]
fn a_conversation_with_a_tool_and_signed_thinking() {
    let thinking = vec![
        start(0, json!({"type": "thinking", "thinking": ""})),
        delta(0, "thinking", "Dry."),
        delta(0, "signature", "c2ln"),
    ];
    let first = reply([thinking, watering()].concat(), "tool_use");
    let (ran, server) = run("chat()", [first, reply(words("Gießen\nfertig"), "end_turn")]);
    let (ran, requests) = (ran.succeeds(), server.requests());
    assert_eq!(traced(&ran, "log", "log"), ["north got 2.5"]);
    assert_eq!(traced(&ran, "says", "text"), ["Gießen", "fertig"]);
    assert_eq!(traced(&ran, "spent", "tokens"), vec![json!({"input": 3210, "output": 5}); 2]);
    assert!(ran.stdout.contains(r#""Gießen\nfertig""#));

    assert!(requests[0].head.starts_with("post /v1/messages "));
    assert!(requests[0].head.contains(&format!("x-api-key: {KEY}\r\n")));
    assert!(requests[0].head.contains("anthropic-version: 2026-10-21\r\n"));
    let schema = json!({
        "type": "object",
        "properties": {
            "bed": {"type": "string", "enum": ["north", "south"], "description": "Bed"},
            "amount": {"type": "number", "description": "In L"},
        },
        "required": ["bed", "amount"],
        "additionalProperties": false,
    });
    let expected = json!({
        "model": "tiny",
        "max_tokens": 4096,
        "stream": true,
        "system": "Be brief.",
        "tools": [{"name": "water", "description": "Waters one bed.\nReturns: int", "input_schema": schema}],
        "messages": [
            {"role": "user", "content": "Hello?"},
            {"role": "assistant", "content": [
                {"type": "thinking", "thinking": "Dry.", "signature": "c2ln"},
                {"type": "tool_use", "id": "t1", "name": "water", "input": {"bed": "north", "amount": 2.5}},
            ]},
            {"role": "user", "content": [
                {"type": "tool_result", "tool_use_id": "t1", "content": "7", "is_error": false},
            ]},
        ],
    });
    assert_eq!(requests[1].body, expected);
}

#[test]
fn a_typed_answer_is_asked_for_again() {
    let script =
        [r#"{"answer": "warm"}"#, r#"{"answer": 21.5}"#].map(|it| reply(words(it), "end_turn"));
    let (ran, server) = run("guess()", script);
    assert_eq!(traced(&ran.succeeds(), "done", "value"), [21.5]);
    let body = &server.requests()[1].body;
    let format = &body["output_config"]["format"];
    assert_eq!(format["type"], "json_schema");
    assert_eq!(format["schema"]["properties"]["answer"]["description"], "In degC");
    assert!(body["messages"][2]["content"].as_str().unwrap().contains("is not a number in degC"));
}

#[test]
fn a_reply_that_stopped_short_is_not_used_and_runs_no_tool() {
    for (stop, why, requests) in [
        ("max_tokens", "cut off at the 4096 tokens", 1),
        ("refusal", "refused", 1),
        ("model_context_window_exceeded", "too long for the model", 1),
        ("schema_enforcement_failed", "did not keep to the schema", 3),
        ("something_new", "`something_new`", 1),
    ] {
        let (ran, server) = run("chat()", vec![reply([words("Hm"), watering()].concat(), stop); 3]);
        assert!(traced(&ran.fails(1, why), "log", "log").is_empty());
        assert_eq!(server.requests().len(), requests, "{stop}");
    }
}

#[test]
fn a_paused_turn_goes_on() {
    let script = [reply(words("One, "), "pause_turn"), reply(words("two"), "end_turn")];
    assert_eq!(traced(&run("chat()", script).0.succeeds(), "done", "value"), ["One, two"]);
}

#[test]
fn a_stream_that_fails_or_ends_early_is_asked_for_again() {
    let mut unfinished = events(watering(), "tool_use");
    unfinished.pop();
    let error =
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let script = [
        Response::events(&unfinished),
        reply(vec![error], "end_turn"),
        reply(words("Yes"), "end_turn"),
    ];
    let ran = run("chat()", script).0.succeeds();
    assert_eq!(traced(&ran, "done", "value"), ["Yes"]);
    assert!(traced(&ran, "log", "log").is_empty());
}

#[test]
fn passing_errors_are_tried_again_when_the_server_says() {
    let busy = |status, header| refusal(status, header, json!({"type": "x", "message": "later"}));
    let (ran, server) = run(
        "chat()",
        [
            busy(429, "retry-after: 2\r\n"),
            busy(408, "retry-after-ms: 1\r\nretry-after: 9999\r\n"),
            busy(409, "retry-after: Wed, 21 Oct 2015 07:28:00 GMT\r\n"),
            busy(529, "retry-after: 0\r\n"),
            reply(words("Yes"), "end_turn"),
        ],
    );
    ran.succeeds();
    let requests = server.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_millis(1990));

    let (ran, server) = run("chat()", vec![busy(500, "retry-after: 0\r\n"); 6]);
    ran.fails(1, "500 Internal Server Error: later, on try 5");
    assert_eq!(server.requests().len(), 5);
}

#[test]
fn lasting_errors_are_not_tried_again() {
    let elsewhere = Server::new([]);
    let capped =
        json!({"message": "cap", "details": {"error_code": "enforced_spend_limit_reached"}});
    let invalid = json!({"error": {"type": "invalid_request_error", "message": "bad tool"}});
    for (response, why) in [
        (refusal(429, "", capped), "429 Too Many Requests: cap"),
        (refusal(429, "retry-after: 86400\r\n", json!({})), "wants a pause of"),
        (refusal(401, "", json!({"message": format!("bad key {KEY}")})), "bad key ***"),
        (Response::new(307, &format!("location: {}\r\n", elsewhere.url()), ""), "not followed"),
        (Response::new(200, "", "<html>\n"), "not a stream of events"),
        (Response::events(&["{"]), "is not JSON"),
        (Response::events(&[invalid]), "bad tool"),
        (Response::events(&["x".repeat(17 << 20)]), "over 16 MiB"),
    ] {
        let (ran, server) = run("chat()", [response]);
        ran.fails(1, why);
        assert_eq!(server.requests().len(), 1, "{why}");
    }
    assert!(elsewhere.requests().is_empty());
}
