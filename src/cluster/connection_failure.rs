//! Says why an exchange with the server has failed before any answer, and whether to try again.

use std::io;

use hyper_util::client::legacy;

use super::client::ProxyError;
use super::retry::Retryable;
use crate::base::diagnostic::root_cause;
use crate::base::error_chain::causes_of_type;
use crate::base::tls;

/// The cause of a failed exchange, after the proxy's address if no connection could be made through it.
pub fn describe(error: &kube::Error) -> String {
    let cause = root_cause(error);
    match causes_of_type::<ProxyError>(error).next() {
        Some(proxy) => format!("{proxy}: {cause}"),
        None => cause,
    }
}

/// How a failed exchange is retried, or `None` if another attempt would fail alike.
/// `has_answered` is whether the server has answered any request of this run.
pub fn retryable_of(error: &kube::Error, has_answered: bool) -> Option<Retryable> {
    if tls::is_certificate_error(error) || matches!(error, kube::Error::Auth(_)) {
        return None;
    }
    let could_not_connect = causes_of_type::<legacy::Error>(error).any(legacy::Error::is_connect);
    // A reset shows that something listens at the address.
    let was_reset =
        causes_of_type::<io::Error>(error).any(|error| error.kind() == io::ErrorKind::ConnectionReset);
    if could_not_connect && !was_reset && !has_answered {
        Some(Retryable::NeverReached)
    } else {
        Some(Retryable::ConnectionLost)
    }
}

#[cfg(test)]
mod tests {
    use std::io::ErrorKind::{ConnectionRefused, ConnectionReset};
    use std::sync::Arc;

    use hyper_util::rt::{TokioExecutor, TokioIo};
    use kube::client::Body;
    use parking_lot::Mutex;
    use rstest::rstest;
    use rustls::{AlertDescription, CertificateError};
    use tokio::net::TcpStream;
    use tower::BoxError;

    use super::*;

    /// The error of a request whose connector fails with `cause`. No socket is opened.
    async fn connect_error(cause: BoxError) -> kube::Error {
        let cause = Arc::new(Mutex::new(Some(cause)));
        let connector = tower::service_fn(move |_: http::Uri| {
            std::future::ready(Err::<TokioIo<TcpStream>, _>(cause.lock().take().unwrap()))
        });
        let client = legacy::Client::builder(TokioExecutor::new()).build::<_, Body>(connector);
        let request = http::Request::get("https://server.test").body(Body::empty()).unwrap();
        kube::Error::Service(client.request(request).await.unwrap_err().into())
    }

    /// Wraps `error` twice, as tokio-rustls and then hyper-rustls do.
    fn in_handshake(error: rustls::Error) -> io::Error {
        io::Error::other(io::Error::new(io::ErrorKind::InvalidData, error))
    }

    #[rstest]
    #[case::refused(ConnectionRefused.into(), Some(Retryable::NeverReached))]
    #[case::reset(ConnectionReset.into(), Some(Retryable::ConnectionLost))]
    #[case::reset_in_handshake(
        io::Error::other(io::Error::from(ConnectionReset)),
        Some(Retryable::ConnectionLost)
    )]
    #[case::untrusted(in_handshake(CertificateError::UnknownIssuer.into()), None)]
    #[case::alert(
        in_handshake(rustls::Error::AlertReceived(AlertDescription::InternalError)),
        Some(Retryable::NeverReached)
    )]
    #[case::misleading_words(io::Error::other("reset the certificate"), Some(Retryable::NeverReached))]
    #[tokio::test]
    async fn the_type_of_a_cause_decides_on_retries(
        #[case] cause: io::Error,
        #[case] expected: Option<Retryable>,
        #[values(false, true)] has_proxy: bool,
    ) {
        let cause = if has_proxy { ProxyError::new("proxy.test:3128", cause).into() } else { cause.into() };
        assert_eq!(retryable_of(&connect_error(cause).await, false), expected);
    }

    #[tokio::test]
    async fn a_server_that_has_answered_counts_as_reached() {
        let error = connect_error(io::Error::from(ConnectionRefused).into()).await;
        assert_eq!(retryable_of(&error, true), Some(Retryable::ConnectionLost));
    }

    #[tokio::test]
    async fn a_proxy_is_named_before_the_cause() {
        let cause = ProxyError::new("proxy.test:3128", io::Error::from(ConnectionRefused));
        let error = connect_error(cause.into()).await;
        assert_eq!(describe(&error), "through the proxy proxy.test:3128: connection refused");
    }
}
