use serde_json::{Value as Json, json};

use super::server::{Response, Server};
use super::{KEY, call, project, traced};
use crate::support::Ran;

pub fn chunk(delta: Json) -> String {
    json!({"choices": [{"delta": delta, "finish_reason": null}], "usage": null}).to_string()
}

pub fn reply(deltas: impl IntoIterator<Item = Json>, finish: &str) -> Response {
    let tail = [
        json!({"choices": [{"delta": {}, "finish_reason": finish}]}).to_string(),
        json!({"choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 4}}).to_string(),
        "[DONE]".into(),
    ];
    Response::events(&deltas.into_iter().map(chunk).chain(tail).collect::<Vec<_>>())
}

pub fn saying(text: &str) -> Response {
    reply(text.chars().map(|piece| json!({"content": piece})), "stop")
}

pub fn tool(index: u32, id: &str, name: &str, arguments: &str) -> Json {
    let function = json!({"name": name, "arguments": arguments});
    json!({"tool_calls": [{"index": index, "id": id, "function": function}]})
}

pub fn watering() -> Response {
    reply([tool(0, "a", "water", r#"{"bed": "north", "amount": 1}"#)], "tool_calls")
}

fn run(action: &str, script: impl IntoIterator<Item = Response>) -> (Ran, Server) {
    let server = Server::new(script);
    (call(&project("openai", &server, ""), action), server)
}

#[test]
fn only_good_calls_of_given_tools_run() {
    let calls = [
        tool(0, "a", "water", r#"{"bed": "south","#),
        tool(1, "b", "guess", "{}"),
        tool(0, "", "", r#" "amount": 3}"#),
        tool(2, "c", "water", r#"{"bed": "#),
        tool(3, "d", "water", r#"{"bed": "east", "amount": 3}"#),
        tool(3, "e", "water", r#"{"bed": "north", "amount": null}"#),
        tool(4, "f", "water", r#"{"bed": "north", "amount": 1, "force": true}"#),
    ];
    let (ran, server) = run("chat()", [reply(calls, "tool_calls"), saying("Done")]);
    let (ran, requests) = (ran.succeeds(), server.requests());
    assert_eq!(traced(&ran, "log", "log"), ["south got 3"]);
    assert_eq!(traced(&ran, "spent", "tokens"), vec![json!({"input": 30, "output": 4}); 2]);

    assert!(requests[0].head.starts_with("post /v1/chat/completions "));
    assert!(requests[0].head.contains(&format!("authorization: bearer {KEY}\r\n")));
    let body = &requests[1].body;
    assert_eq!(body["stream_options"], json!({"include_usage": true}));
    assert_eq!(body["tools"][0]["function"]["parameters"]["required"], json!(["bed", "amount"]));
    let messages = body["messages"].as_array().unwrap();
    assert_eq!(messages[0], json!({"role": "system", "content": "Be brief."}));
    assert_eq!(messages[2]["tool_calls"][2]["function"]["arguments"], "{}");
    assert_eq!(messages[3], json!({"role": "tool", "tool_call_id": "a", "content": "7"}));
    let whys = ["no tool `guess`", "is not JSON", "(north, south)", "`amount`: `null`", "`force`"];
    assert_eq!(messages[4..].len(), whys.len());
    for (message, why) in messages[4..].iter().zip(whys) {
        let sent = message["content"].as_str().unwrap();
        assert!(sent.starts_with("Error: ") && sent.contains(why), "{sent}");
    }
}

#[test]
fn a_reasoning_model_gets_the_limit_under_its_newer_name() {
    let message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.";
    let refusal =
        Response::new(400, "", json!({"error": {"param": "max_tokens", "message": message}}));
    let (ran, server) = run("guess()", [refusal, saying("```json\n{\"answer\": 20}\n```")]);
    assert_eq!(traced(&ran.succeeds(), "done", "value"), [20]);
    let [first, second] = [0, 1].map(|at| server.requests()[at].body.clone());
    assert_eq!([&first["max_tokens"], &second["max_completion_tokens"]], [4096, 4096]);
    assert!(second.get("max_tokens").is_none());
    assert_eq!(second["response_format"]["json_schema"]["schema"]["required"], json!(["answer"]));
    assert!(second["messages"][0]["content"].as_str().unwrap().contains("In degC"));
}

#[test]
fn lasting_errors_are_not_tried_again() {
    let broke = json!({"error": {"type": "insufficient_quota", "message": "no credit"}});
    let many = (0..65).map(|index| tool(index, "", "water", "{}"));
    for (response, why) in [
        (Response::new(429, "", broke), "no credit"),
        (Response::new(404, "", json!({"error": "no such model"})), "no such model"),
        (reply([json!({"content": "Half"})], "length"), "cut off"),
        (reply([json!({"refusal": "I cannot"})], "stop"), "refused: I cannot"),
        (reply([], "content_filter"), "`content_filter`"),
        (reply(many, "tool_calls"), "more than 64 tools"),
    ] {
        let (ran, server) = run("chat()", [response]);
        ran.fails(1, why);
        assert_eq!(server.requests().len(), 1, "{why}");
    }
}

#[test]
fn half_a_reply_or_none_is_asked_for_again() {
    let half = Response::events(&[chunk(json!({"content": "Do not"}))]);
    let dropped = Response { bytes: String::new(), hangs: false };
    let (ran, _) = run("chat()", [half, dropped, saying("Do not worry")]);
    assert_eq!(traced(&ran.succeeds(), "done", "value"), ["Do not worry"]);
}
