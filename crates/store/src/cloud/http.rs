//! The HTTP client under a cloud's. It tells a slow request from a silent one, and lets odd keys be listed.

use std::{io, time::Duration};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use http_body_util::{BodyStream, StreamBody};
use object_store::{
    ClientOptions,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
        ReqwestConnector,
    },
};
use tokio::time::timeout;

use crate::odd_keys;

/// Buffers hide how far an upload has come, so it gets the time that it would take at this rate. One that stalls on
/// the way ends sooner, by the TCP timeouts that reqwest sets.
const SLOWEST_BYTES_A_SECOND: f64 = 8192.0;

/// It stands in for reqwest's read timeout, which runs from a request's start to its answer, however long the upload.
#[derive(Debug)]
pub(super) struct Connector {
    pub longest_silence: Duration,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(&options.clone().with_read_timeout_disabled())?;
        Ok(HttpClient::new(Service { client, longest_silence: self.longest_silence }))
    }
}

#[derive(Debug)]
struct Service {
    client: HttpClient,
    longest_silence: Duration,
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.uri().query().is_some_and(|query| query.split('&').any(|it| it == "list-type=2"));
        let sending = Duration::from_secs_f64(request.body().content_length() as f64 / SLOWEST_BYTES_A_SECOND);
        let answer = timeout(sending.saturating_add(self.longest_silence), self.client.execute(request)).await;
        let response = answer
            .map_err(|_| timed_out())?
            .map_err(retried_if_cut_off)?
            .map(|body| until_silent(body, self.longest_silence));
        if !is_listing {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let listing = odd_keys::mark_listing(&String::from_utf8_lossy(&body.bytes().await?));
        Ok(HttpResponse::from_parts(head, listing.into()))
    }
}

fn until_silent(body: HttpResponseBody, longest_silence: Duration) -> HttpResponseBody {
    let frames = stream::unfold(BodyStream::new(body), move |mut frames| async move {
        let frame = timeout(longest_silence, frames.next()).await.unwrap_or_else(|_| Some(Err(timed_out())))?;
        Some((frame, frames))
    });
    HttpResponseBody::new(StreamBody::new(frames.fuse()))
}

/// A server may close a connection once it has refused a put, which cuts off the next request. The client would not
/// send that again if it is a put-if-absent, though every caller of one allows for a second try.
fn retried_if_cut_off(error: HttpError) -> HttpError {
    if error.kind() == HttpErrorKind::Interrupted { HttpError::new(HttpErrorKind::Request, error) } else { error }
}

fn timed_out() -> HttpError {
    HttpError::new(HttpErrorKind::Timeout, io::Error::new(io::ErrorKind::TimedOut, "the request timed out"))
}
