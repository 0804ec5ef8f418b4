//! Obeying `require_auth`. The client library answers whatever the server asks for, so the request is checked on its
//! way there, by wrapping the TLS stream.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use postgres::Socket;
use postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::engines::address::Method;

/// A request for authentication starts with `R`, its length and its method.
const HEADER_BYTES: usize = 9;

/// A connector, or its stream, that fails if the server asks for a method that is not allowed.
pub struct Restricted<T> {
    inner: T,
    allowed: Vec<Method>,
    /// The start of the server's first message.
    header: Vec<u8>,
}

impl<T> Restricted<T> {
    pub fn new(inner: T, allowed: Vec<Method>) -> Self {
        Self { inner, allowed, header: Vec::new() }
    }

    /// The library fails on any other first message, on other methods, and on a second request.
    fn check(&self) -> io::Result<()> {
        let [b'R', _, _, _, _, 0, 0, 0, code] = self.header[..] else { return Ok(()) };
        let method = match code {
            0 => Method::None,
            3 => Method::Password,
            5 => Method::Md5,
            10 => Method::Scram,
            _ => return Ok(()),
        };
        if self.allowed.contains(&method) {
            return Ok(());
        }
        Err(io::Error::other(format!("its method is `{method}`, which `require_auth` or PGREQUIREAUTH does not allow")))
    }
}

impl<T: MakeTlsConnect<Socket>> MakeTlsConnect<Socket> for Restricted<T>
where
    <T::TlsConnect as TlsConnect<Socket>>::Future: Send + 'static,
{
    type Stream = Restricted<T::Stream>;
    type TlsConnect = Restricted<T::TlsConnect>;
    type Error = T::Error;

    fn make_tls_connect(&mut self, host: &str) -> Result<Self::TlsConnect, T::Error> {
        Ok(Restricted::new(self.inner.make_tls_connect(host)?, self.allowed.clone()))
    }
}

impl<T: TlsConnect<Socket>> TlsConnect<Socket> for Restricted<T>
where
    T::Future: Send + 'static,
{
    type Stream = Restricted<T::Stream>;
    type Error = T::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Stream, T::Error>> + Send>>;

    fn connect(self, socket: Socket) -> Self::Future {
        let handshake = self.inner.connect(socket);
        let allowed = self.allowed;
        Box::pin(async move { Ok(Restricted::new(handshake.await?, allowed)) })
    }
}

impl<T: TlsStream + Unpin> TlsStream for Restricted<T> {
    fn channel_binding(&self) -> ChannelBinding {
        self.inner.channel_binding()
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Restricted<T> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let start = buffer.filled().len();
        ready!(Pin::new(&mut self.inner).poll_read(context, buffer))?;
        let missing = HEADER_BYTES - self.header.len();
        self.header.extend(buffer.filled()[start..].iter().take(missing));
        Poll::Ready(self.check().inspect_err(|_| buffer.set_filled(start)))
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Restricted<T> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(context)
    }
}
