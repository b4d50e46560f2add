//! An identity provider on loopback that takes each refresh token once.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::harness::Certificates;

#[derive(Clone, Copy, Default)]
pub enum Client {
    /// `app` with the secret `s3 cr:t`, named in the header.
    #[default]
    Header,
    /// The same, named in the form.
    Form,
    /// `app` with no secret, named in the form.
    Public,
}

#[derive(Default)]
pub struct State {
    pub client: Client,
    /// To be handed out in order. The last one is handed out for ever.
    pub id_tokens: Vec<Value>,
    pub keeps_refresh_token: bool,
    /// How many refreshes have succeeded. The valid refresh token is `refresh-N`, unless it is kept.
    pub refreshes: usize,
    /// Runs after a refresh token is spent, and before the reply.
    pub meanwhile: Option<Box<dyn FnOnce() + Send>>,
}

#[derive(Clone)]
pub struct Provider {
    pub address: SocketAddr,
    pub certificates: Arc<Certificates>,
    state: Arc<Mutex<State>>,
}

impl Provider {
    pub fn start(id_token: &str) -> Self {
        let (listener, certificates) = (TcpListener::bind("127.0.0.1:0").unwrap(), Certificates::new());
        let address = certificates.serve("server", &listener.local_addr().unwrap().to_string());
        let state = State { id_tokens: vec![id_token.into()], ..State::default() };
        let provider = Self { address, certificates: certificates.into(), state: Arc::new(state.into()) };
        let server = provider.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(server.answer(&client))));
        provider
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn answer(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        let lines = (&mut reader).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| {
            let mut headers = head.iter().filter_map(|line| line.split_once(": "));
            headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
        };
        let mut body = vec![0; header("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body)?;
        let (status, reply) = match head.first().and_then(|line| line.strip_suffix(" HTTP/1.1")) {
            Some("GET /realm/.well-known/openid-configuration") => {
                (200, json!({"token_endpoint": format!("https://{}/token", header("host").unwrap())}))
            }
            Some("POST /token") => self
                .refresh(header("authorization"), &url::form_urlencoded::parse(&body).into_owned().collect()),
            _ => (404, Value::Null),
        };
        write!(stream, "HTTP/1.0 {status} -\r\nContent-Type: application/json\r\n\r\n{reply}")
    }

    fn refresh(&self, authorization: Option<&str>, form: &HashMap<String, String>) -> (u16, Value) {
        let (mut state, field) = (self.state(), |name: &str| form.get(name).map(String::as_str));
        let basic = format!("Basic {}", BASE64_STANDARD.encode("app:s3+cr%3At"));
        let expected = match state.client {
            Client::Header => (Some(basic.as_str()), None, None),
            Client::Form => (None, Some("app"), Some("s3 cr:t")),
            Client::Public => (None, Some("app"), None),
        };
        let valid = format!("refresh-{}", if state.keeps_refresh_token { 0 } else { state.refreshes });
        if (authorization, field("client_id"), field("client_secret")) != expected {
            return (401, json!({"error": "invalid_client"}));
        } else if (field("grant_type"), field("refresh_token")) != (Some("refresh_token"), Some(&valid)) {
            return (400, json!({"error": "invalid_grant", "error_description": format!("{form:?}")}));
        }
        let id_token = state.id_tokens.get(state.refreshes).or(state.id_tokens.last()).cloned();
        state.refreshes += 1;
        let next = (!state.keeps_refresh_token).then(|| format!("refresh-{}", state.refreshes));
        let meanwhile = state.meanwhile.take();
        drop(state);
        if let Some(meanwhile) = meanwhile {
            meanwhile();
        }
        (200, json!({"access_token": "unused", "id_token": id_token, "refresh_token": next}))
    }
}
