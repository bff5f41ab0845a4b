//! Sends requests over `wasi:http`, and reads their replies.
//!
//! The host traps if a resource is dropped before its child. So each child here is a later local or a temporary.

use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, FutureIncomingResponse, HeaderError, IncomingBody, IncomingResponse, Method,
    OutgoingBody, OutgoingRequest, Scheme, http_error_code,
};
use wasip2::io::poll::poll;
use wasip2::io::streams::StreamError;

use super::Host;
use crate::http::{Request, Response, Url};
use crate::{Error, Result};

/// The most bytes that `blocking-write-and-flush` takes.
const WRITE_SIZE: usize = 4096;
const READ_SIZE: u64 = 64 << 10;

/// A request that has been sent, and whose reply has not been read.
pub struct InFlight {
    future: FutureIncomingResponse,
    written: Result<(), ErrorCode>,
}

impl Host<'_> {
    pub fn send(&self, url: &Url, request: &Request) -> Result<InFlight> {
        begin(outgoing(url, request)?, &request.body).map_err(|code| explain(code, url.authority()))
    }
}

impl InFlight {
    /// Waits until one of the requests has been answered, and returns its position.
    pub fn first_answered<'a>(requests: impl Iterator<Item = &'a Self>) -> usize {
        let pollables = Vec::from_iter(requests.map(|request| request.future.subscribe()));
        poll(&Vec::from_iter(&pollables)).first().map_or(0, |&position| position as usize)
    }

    /// With `follow`, the body of a redirect is left unread.
    pub fn finish(self, url: &Url, request: &Request, follow: bool) -> Result<Response> {
        let explain = |code| explain(code, url.authority());
        let incoming = self.head().map_err(explain)?;
        let headers = incoming.headers().entries().into_iter();
        let headers =
            headers.map(|(name, value)| (name.to_ascii_lowercase(), String::from_utf8_lossy(&value).into()));
        let mut response = Response {
            status: incoming.status(),
            url: request.url.clone(),
            headers: headers.collect(),
            body: Vec::new(),
        };
        if !follow || response.redirect().is_none() {
            response.body = read(&incoming).map_err(explain)?;
        }
        Ok(response)
    }

    fn head(self) -> Result<IncomingResponse, ErrorCode> {
        self.future.subscribe().block();
        // A write fails when the request is refused or answered early, and the response then says more than that error.
        let response = self.future.get().unwrap_or(Err(())).map_err(protocol_violation)??;
        if response.status() < 300 {
            self.written?;
        }
        Ok(response)
    }
}

fn outgoing(url: &Url, request: &Request) -> Result<OutgoingRequest> {
    let headers = Fields::new();
    for (name, value) in &request.headers {
        headers.append(name, value.as_bytes()).map_err(|error| match error {
            HeaderError::Forbidden => format!("a plugin may not set the header '{name}'; leave it out"),
            _ => format!("the host refused the header '{name}' as malformed"),
        })?;
    }
    let method = match request.method.as_str() {
        "GET" => Method::Get,
        "HEAD" => Method::Head,
        "POST" => Method::Post,
        "PUT" => Method::Put,
        "PATCH" => Method::Patch,
        "DELETE" => Method::Delete,
        "OPTIONS" => Method::Options,
        "CONNECT" => Method::Connect,
        "TRACE" => Method::Trace,
        other => Method::Other(other.to_owned()),
    };
    let outgoing = OutgoingRequest::new(headers);
    outgoing
        .set_method(&method)
        .and_then(|()| outgoing.set_scheme(Some(if url.is_https() { &Scheme::Https } else { &Scheme::Http })))
        .and_then(|()| outgoing.set_authority(Some(url.authority())))
        .and_then(|()| outgoing.set_path_with_query(Some(url.path_with_query())))
        .map_err(|()| {
            format!("the host refused {} {} as malformed or too long", request.method, url.without_query())
        })?;
    Ok(outgoing)
}

fn begin(request: OutgoingRequest, content: &[u8]) -> Result<InFlight, ErrorCode> {
    let body = (!content.is_empty()).then(|| request.body()).transpose().map_err(protocol_violation)?;
    // The request must be under way first, or nothing drains the body and a large write waits for ever.
    let future = outgoing_handler::handle(request, None)?;
    Ok(InFlight { future, written: body.map_or(Ok(()), |body| write(body, content)) })
}

fn write(body: OutgoingBody, content: &[u8]) -> Result<(), ErrorCode> {
    let stream = body.write().map_err(protocol_violation)?;
    let mut pieces = content.chunks(WRITE_SIZE).peekable();
    while let Some(piece) = pieces.next() {
        match stream.blocking_write_and_flush(piece) {
            // The host may close the stream as soon as it has the declared length.
            Err(StreamError::Closed) if pieces.peek().is_none() => {}
            outcome => outcome.map_err(stream_error)?,
        }
    }
    drop(stream);
    OutgoingBody::finish(body, None)
}

fn read(response: &IncomingResponse) -> Result<Vec<u8>, ErrorCode> {
    let body = response.consume().map_err(protocol_violation)?;
    let stream = body.stream().map_err(protocol_violation)?;
    let mut content = Vec::new();
    loop {
        match stream.blocking_read(READ_SIZE) {
            Ok(piece) => content.extend(piece),
            Err(StreamError::Closed) => break,
            Err(error) => return Err(stream_error(error)),
        }
    }
    drop(stream);
    // A host may report a body that was cut short only here.
    let trailers = IncomingBody::finish(body);
    trailers.subscribe().block();
    trailers.get().unwrap_or(Err(())).map_err(protocol_violation)??;
    Ok(content)
}

fn stream_error(error: StreamError) -> ErrorCode {
    match error {
        StreamError::Closed => ErrorCode::ConnectionTerminated,
        StreamError::LastOperationFailed(error) => {
            http_error_code(&error).unwrap_or_else(|| ErrorCode::InternalError(Some(error.to_debug_string())))
        }
    }
}

/// The error for the `wasi:http` calls that should fail only when they are made twice.
fn protocol_violation((): ()) -> ErrorCode {
    ErrorCode::InternalError(Some("the host broke the rules of wasi:http".to_owned()))
}

fn explain(code: ErrorCode, server: &str) -> Error {
    use ErrorCode::*;
    let was_not_sent = matches!(
        code,
        DnsError(_)
            | DnsTimeout
            | DestinationNotFound
            | DestinationUnavailable
            | DestinationIpUnroutable
            | ConnectionRefused
            | ConnectionTimeout
            | ConnectionLimitReached
            | TlsCertificateError
            | HttpRequestUriInvalid
            | HttpRequestMethodInvalid
            | HttpRequestBodySize(_)
    );
    let message = match code {
        HttpRequestDenied => return Error::denied(format!("this plugin was refused a request to {server}")),
        DestinationIpProhibited => {
            return Error::denied(format!("{server} has an address that this plugin may not reach"));
        }
        HttpResponseBodySize(_) => {
            format!("the reply from {server} is over the host's size limit; ask for less")
        }
        HttpRequestBodySize(_) => format!("the request to {server} is over the host's size limit; send less"),
        DnsError(_) | DnsTimeout | DestinationNotFound => format!("{server} was not found; check the name"),
        ConnectionRefused | DestinationUnavailable | DestinationIpUnroutable => {
            format!("cannot connect to {server}; check the address, or try later")
        }
        ConnectionTimeout | ConnectionReadTimeout | ConnectionWriteTimeout | HttpResponseTimeout => {
            format!("{server} did not answer in time; try later")
        }
        ConnectionTerminated | HttpResponseIncomplete | HttpProtocolError => {
            format!("the reply from {server} broke off or was not HTTP; the request may have taken effect")
        }
        ConnectionLimitReached => format!("too many requests are open to start one to {server}; try later"),
        TlsCertificateError => format!("the certificate of {server} is not trusted; check the name"),
        TlsProtocolError | TlsAlertReceived(_) => {
            format!(
                "no secure connection to {server} could be made; \
                 check that it serves HTTPS with a valid certificate"
            )
        }
        InternalError(Some(cause)) => format!("the request to {server} failed: {cause}"),
        other => format!("the request to {server} failed: {other:?}"),
    };
    Error { is_uncertain: !was_not_sent, ..Error::new(message) }
}
