use std::fmt;
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;

/// A loopback port that no other test takes, even while its server is stopped.
/// It displays as `127.0.0.1:NUMBER`.
#[derive(Clone)]
pub struct Port {
    number: u16,
    _claim: Arc<UnixDatagram>,
}

impl Port {
    pub fn claim() -> Self {
        // Linux gives outgoing connections the ports from 32768 up.
        std::iter::repeat_with(|| fastrand::u16(20000..32768))
            .take(1000)
            .find_map(|number| {
                // An abstract socket is a machine-wide lock that leaves no file behind.
                let name = SocketAddr::from_abstract_name(format!("digestpin-port-{number}"));
                let _claim = UnixDatagram::bind_addr(&name.ok()?).ok()?.into();
                TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
                Some(Self { number, _claim })
            })
            .expect("no loopback port is free")
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    /// Tells whether a server accepts connections here, and keeps the claim while it exists.
    pub fn probe(&self) -> impl Fn() -> bool + use<> {
        let port = self.clone();
        move || TcpStream::connect((Ipv4Addr::LOCALHOST, port.number())).is_ok()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "127.0.0.1:{}", self.number)
    }
}
