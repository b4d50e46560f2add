//! `kubemeld httpd`.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::{fs, thread};

use serde_json::{Value, json};

use crate::harness::{Daemon, Reply, Sandbox, eventually, exchange};
use crate::programs::await_end;

const HOOK: &str = "function(request)
  if request == 'fail' then error 'no such parent'
  else if request == 'recurse' then local f(n) = 1 + f(n + 1); f(0)
  else if request == 'spin' then local f(n) = if n == 0 then 1 else f(n - 1) + f(n - 1); f(99)
  else if request == 'helm' then (import 'kubecfg.libsonnet').parseHelmChart([], 'a', 'b', {})
  else if std.isNumber(request) && request > 1 then std.repeat(std.repeat('x', 1024), request)
  else { got: request }";

fn serve(project: &Sandbox, flags: &str) -> Daemon {
    project.write("hooks/sync.jsonnet", HOOK);
    Daemon::start(&mut project.command(&format!("httpd hooks/sync.jsonnet -l 127.0.0.1:0 {flags}")))
}

fn post(server: &Daemon, body: impl AsRef<[u8]>) -> Reply {
    server.request("POST /hooks/sync", "application/json", body)
}

#[track_caller]
fn assert_reply(reply: &Reply, status: u16, part: &str) {
    assert!(
        reply.status == status && reply.body.contains(part),
        "expected {status} with {part}, got {reply:?}"
    );
}

#[test]
fn the_body_is_the_argument_and_the_value_is_the_reply() {
    let project = Sandbox::bare();
    let server = serve(&project, "");
    for body in
        [json!({"parent": {"replicas": 2, "note": "é'\n"}}), json!([1, [2]]), json!(null), json!("1 + 1")]
    {
        let reply = post(&server, body.to_string());
        assert!(reply.head.contains("application/json"), "{reply:?}");
        assert_eq!(serde_json::from_str::<Value>(&reply.body).unwrap(), json!({"got": body}));
    }
}

#[test]
fn flags_reach_each_hook_and_routes_have_no_dots() {
    let project = Sandbox::bare();
    project.write("vendor/a", "'lib'").write("up.jsonnet", "function(request) [import 'a', std.extVar('v')]");
    let mut command = project.command("httpd -l 127.0.0.1:0 -J . -V v=var -- ../up.jsonnet");
    let server = Daemon::start(command.current_dir(project.path("vendor")));
    assert_reply(&server.request("POST /up", "application/json", "{}"), 200, r#"["lib","var"]"#);
}

#[test]
fn a_body_is_never_code() {
    let project = Sandbox::bare();
    let server = serve(project.write("private", "hunter2"), "");
    for body in [&b"importstr 'private'"[..], b"1 + 1", b"{a: 1}", b"{} {}", b"", b"\"\xff\""] {
        assert_reply(&post(&server, body), 400, "not JSON");
    }
}

#[test]
fn other_paths_and_methods_are_refused() {
    let project = Sandbox::bare();
    let server = serve(&project, "");
    assert_reply(&server.request("POST /hooks/other", "application/json", "{}"), 404, "no hook");
    assert_reply(&server.request("GET /hooks/sync", "application/json", ""), 405, "POST");
}

#[test]
fn a_body_is_limited_in_size_and_time() {
    let project = Sandbox::bare();
    let server = serve(&project, "");
    let send = |headers: &str, body: &[u8]| exchange(&server.address, "POST /hooks/sync", headers, body);
    assert_reply(&send("Content-Length: 16777217", b""), 413, "16 MiB");
    let chunk = [&b"1000001\r\n"[..], &vec![b' '; 0x100_0001]].concat();
    assert_reply(&send("Transfer-Encoding: chunked", &chunk), 413, "16 MiB");
    assert_reply(&send("Content-Length: 2", b"{"), 408, "in time");
}

#[test]
fn the_server_outlives_failing_and_runaway_requests() {
    let project = Sandbox::bare();
    let server = serve(&project, "--timeout 4s");
    thread::scope(|scope| {
        scope.spawn(|| assert_reply(&post(&server, r#""spin""#), 500, "timed out after 4s"));
        assert_reply(&post(&server, r#""fail""#), 500, "no such parent");
        assert_reply(&post(&server, r#""recurse""#), 500, "sync.jsonnet");
    });
    assert_reply(&post(&server, "1"), 200, r#"{"got":1}"#);
}

#[test]
fn a_timeout_also_ends_the_programs_that_the_hook_started() {
    let project = Sandbox::bare();
    project.install(&["sleep"]).program("helm", "echo $$ >helm.pid; exec sleep 300");
    assert_reply(&post(&serve(&project, "--timeout 4s"), r#""helm""#), 500, "timed out");
    await_end(&project, "helm.pid");
}

/// Another program may hold the port, and then the error names the address.
#[test]
fn it_listens_on_loopback_by_default() {
    let project = Sandbox::bare();
    let log = fs::File::create(project.write("sync.jsonnet", HOOK).path("log")).unwrap();
    let mut server = project.command("httpd sync.jsonnet").stderr(log).spawn().unwrap();
    let line = eventually("a first line", || Some(project.read("log")).filter(|log| log.contains('\n')));
    let _ = (server.kill(), server.wait());
    assert!(line.contains("127.0.0.1:8080"), "{line}");
}

#[test]
fn errors_are_found_at_the_start() {
    let project = Sandbox::bare();
    project.run_line("httpd absent.jsonnet -l 127.0.0.1:0").fails_with(&["absent.jsonnet"]);
    let taken = serve(&project, "");
    project
        .run_line(&format!("httpd hooks/sync.jsonnet -l {}", taken.address))
        .fails_with(&["cannot listen", &taken.address]);
}

#[test]
fn hooks_are_evaluated_in_the_servers_dialect() {
    let project = Sandbox::bare();
    project.write("hooks/parse.jsonnet", "function(request) std.native('parseYaml')(request)");
    let server =
        Daemon::start(&mut project.command("httpd hooks/parse.jsonnet -l 127.0.0.1:0 --dialect tanka"));
    assert_reply(&server.request("POST /hooks/parse", "application/json", "\"on\""), 200, "[\"on\"]");
}

#[test]
fn json_that_jsonnet_cannot_hold_is_a_bad_request() {
    let project = Sandbox::bare();
    let server = serve(&project, "");
    for body in ["1e999".into(), r#""\ud800""#.into(), "[".repeat(100_000) + &"]".repeat(100_000)] {
        assert_reply(&post(&server, body), 400, "");
    }
}

/// Sends the head and the start of a request, and reads nothing.
fn stalled(server: &Daemon, length: usize, body: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(&server.address).unwrap();
    write!(stream, "POST /hooks/sync HTTP/1.1\r\nHost: a\r\nContent-Length: {length}\r\n\r\n").unwrap();
    stream.write_all(body).unwrap();
    stream
}

#[test]
fn a_client_that_does_not_read_loses_its_connection_and_its_memory_budget() {
    let project = Sandbox::bare();
    let server = serve(&project, "--timeout 120s");
    let mut deaf = stalled(&server, 5, b"40000");
    deaf.peek(&mut [0]).unwrap();

    // The two replies do not fit together.
    eventually("the room to come free", || (post(&server, "40000").status == 200).then_some(()));

    let mut taken = Vec::new();
    let _ = deaf.read_to_end(&mut taken);
    assert!(taken.len() < 40_000 << 10);
}

#[test]
fn large_bodies_queue_and_small_ones_pass_them() {
    let project = Sandbox::bare();
    let server = serve(&project, "--timeout 3s");
    let large = format!("1{}", " ".repeat(300 << 10));
    let holders = [(); 4].map(|()| stalled(&server, 16 << 20, large.as_bytes()));

    eventually("the room to be taken", || post(&server, &large).body.contains("large bodies").then_some(()));
    assert_reply(&post(&server, "1"), 200, "got");

    drop(holders);
    assert_reply(&post(&server, &large), 200, "got");
}
