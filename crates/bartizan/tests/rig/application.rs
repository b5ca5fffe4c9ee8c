use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use super::{Client, Message};

/// A server that remembers each request that reaches it.
pub struct Application {
    pub port: u16,
    seen: Arc<Mutex<Vec<Message>>>,
}

impl Application {
    pub const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

    pub fn start() -> Self {
        Self::answering(|_, peer| {
            peer.send(Self::OK);
            true
        })
    }

    /// `answer` returns whether to keep the connection.
    pub fn answering(
        answer: impl Fn(&Message, &mut Client) -> bool + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let this = Self { port: listener.local_addr().unwrap().port(), seen: Arc::default() };
        let shared = Arc::new((answer, this.seen.clone()));
        thread::spawn(move || {
            for stream in listener.incoming() {
                let (mut peer, shared) = (Client::over(stream.unwrap()), shared.clone());
                thread::spawn(move || {
                    while let Some(request) = peer.message() {
                        shared.1.lock().unwrap().push(request.clone());
                        if !shared.0(&request, &mut peer) {
                            break;
                        }
                    }
                });
            }
        });
        this
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The requests since the last call.
    pub fn seen(&self) -> Vec<Message> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    pub fn only_request(&self) -> Message {
        let [request] = self.seen().try_into().unwrap();
        request
    }
}
