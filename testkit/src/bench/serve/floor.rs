//! The fastest plugin there can be: it reads each call to its end and renders nothing.

use anyhow::Result;
use axum::extract::Request;
use tokio::net::UnixListener;
use tokio::runtime::Runtime;
use tonic::server::Grpc;
use tonic::{Response, Status, Streaming};
use tonic_prost::ProstCodec;

/// Serves until the runtime is dropped.
pub fn start(socket: &str) -> Result<Runtime> {
    let runtime = Runtime::new()?;
    let listener = runtime.block_on(async { UnixListener::bind(socket) })?;
    let drain = tower::service_fn(|mut request: tonic::Request<Streaming<()>>| async move {
        while request.get_mut().message().await?.is_some() {}
        Ok::<_, Status>(Response::new(()))
    });
    let answer = move |request: Request| async move {
        Grpc::new(ProstCodec::default())
            .client_streaming(drain, request)
            .await
    };
    runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
    Ok(runtime)
}
