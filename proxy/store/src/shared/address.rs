//! Where Redis is, and connecting to it. The password goes in here, and never comes out as text.

use std::fmt;
use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster::ClusterClient;
use redis::cluster_async::ClusterConnection;
use redis::sentinel::{SentinelClientBuilder, SentinelServerType};
use redis::{
    AsyncConnectionConfig, Client, Cmd, ConnectionAddr, ConnectionInfo, ErrorKind,
    IntoConnectionInfo, Pipeline, RedisError, RedisFuture, RedisResult, TlsCertificates, TlsMode,
    Value,
};

#[derive(Clone)]
pub struct Address {
    topology: Topology,
    /// The server, the Sentinels or some of a Cluster's nodes. Never empty.
    nodes: Vec<ConnectionInfo>,
    roots: Option<TlsCertificates>,
}

#[derive(Clone)]
enum Topology {
    Single,
    /// With the name that the Sentinels know the primary by.
    Sentinel(String),
    Cluster,
}

impl Address {
    /// `roots`, in PEM, take the place of the system's.
    pub fn parse(url: &str, roots: Option<Vec<u8>>) -> Result<Self, JoinError> {
        let roots = roots.map(|roots| TlsCertificates { client_tls: None, root_cert: Some(roots) });
        // The library's own errors may quote the URL.
        let (topology, nodes) = Self::split(url).ok_or(JoinError::BadUrl)?;
        let address = Self { topology, nodes, roots };
        if address.roots.is_some() && address.tls().is_none() {
            return Err(JoinError::RootsWithoutTls);
        }
        address.client().map(|_| address).map_err(|_| JoinError::BadRoots)
    }

    fn split(url: &str) -> Option<(Topology, Vec<ConnectionInfo>)> {
        // A fragment would turn off the check of certificates.
        let (scheme, rest) = url.split_once("://").filter(|_| !url.contains(['#', '?']))?;
        let (scheme, topology) = scheme.split_once('+').unwrap_or((scheme, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (user, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let (topology, database) = match (topology, path.split_once('/').unwrap_or((path, ""))) {
            _ if !matches!(scheme, "redis" | "rediss") || path.contains('@') => return None,
            ("", _) if !hosts.contains(',') => (Topology::Single, path),
            ("cluster", ("" | "0", "")) => (Topology::Cluster, ""),
            ("sentinel", (name, database)) if !name.is_empty() => {
                (Topology::Sentinel(name.into()), database)
            }
            _ => return None,
        };
        let node = |host: &str| {
            let has_port = host.rsplit(']').next().is_some_and(|end| end.contains(':'));
            let is_sentinel = matches!(topology, Topology::Sentinel(_));
            let port = if is_sentinel && !has_port { ":26379" } else { "" };
            format!("{scheme}://{user}{host}{port}/{database}").into_connection_info().ok()
        };
        let nodes = hosts.split(',').map(node).collect::<Option<_>>()?;
        Some((topology, nodes))
    }

    pub(super) async fn connect(&self, patience: Duration) -> RedisResult<Connection> {
        let client = match &self.topology {
            Topology::Single => self.client()?,
            Topology::Cluster => return self.connect_to_cluster(patience).await,
            // Sentinels often have no password, and then refuse one.
            Topology::Sentinel(name) => match self.primary(name, false).await {
                Err(error) if is_bad_password(&error) => self.primary(name, true).await?,
                primary => primary?,
            },
        };
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(patience))
            .set_response_timeout(Some(patience));
        client.get_multiplexed_async_connection_with_config(&config).await.map(Connection::Single)
    }

    pub(super) async fn connect_to_cluster(&self, patience: Duration) -> RedisResult<Connection> {
        let mut builder = ClusterClient::builder(self.nodes.clone())
            .connection_timeout(patience)
            .response_timeout(patience)
            // A slot that is being moved turns its commands away for a moment.
            .min_retry_wait(5)
            .max_retry_wait(100)
            .retries(10);
        if let Some(roots) = self.roots.clone() {
            builder = builder.certs(roots);
        }
        builder.build()?.get_async_connection().await.map(Connection::Cluster)
    }

    async fn primary(&self, name: &str, logs_in: bool) -> RedisResult<Client> {
        type Builder = SentinelClientBuilder;
        let (login, places) =
            (self.nodes[0].redis_settings(), self.nodes.iter().map(|it| it.addr().clone()));
        let mut to = Builder::new(places, name, SentinelServerType::Master)?
            .set_client_to_redis_db(login.db());
        let sentinel_login = Some(login).filter(|_| logs_in);
        to = login.username().into_iter().fold(to, Builder::set_client_to_redis_username);
        to = login.password().into_iter().fold(to, Builder::set_client_to_redis_password);
        to = sentinel_login
            .and_then(|it| it.username())
            .into_iter()
            .fold(to, Builder::set_client_to_sentinel_username);
        to = sentinel_login
            .and_then(|it| it.password())
            .into_iter()
            .fold(to, Builder::set_client_to_sentinel_password);
        to = self.tls().into_iter().fold(to, Builder::set_client_to_redis_tls_mode);
        to = self.tls().into_iter().fold(to, Builder::set_client_to_sentinel_tls_mode);
        to = self.roots.iter().cloned().fold(to, Builder::set_client_to_redis_certificates);
        to = self.roots.iter().cloned().fold(to, Builder::set_client_to_sentinel_certificates);
        to.build()?.async_get_client().await
    }

    fn client(&self) -> RedisResult<Client> {
        match self.roots.clone() {
            Some(roots) => Client::build_with_tls(self.nodes[0].clone(), roots),
            None => Client::open(self.nodes[0].clone()),
        }
    }

    fn tls(&self) -> Option<TlsMode> {
        matches!(self.nodes[0].addr(), ConnectionAddr::TcpTls { .. }).then_some(TlsMode::Secure)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls().is_some() { "rediss" } else { "redis" };
        let nodes: Vec<_> = self.nodes.iter().map(|node| node.addr().to_string()).collect();
        let (nodes, database) = (nodes.join(","), self.nodes[0].redis_settings().db());
        match &self.topology {
            Topology::Single => write!(out, "{scheme}://{nodes}/{database}"),
            Topology::Sentinel(name) => {
                write!(out, "{scheme}+sentinel://{nodes}/{name}/{database}")
            }
            Topology::Cluster => write!(out, "{scheme}+cluster://{nodes}"),
        }
    }
}

#[derive(Clone)]
pub(super) enum Connection {
    Single(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    fn inner(&mut self) -> &mut (dyn ConnectionLike + Send) {
        match self {
            Self::Single(connection) => connection,
            Self::Cluster(connection) => connection,
        }
    }
}

impl ConnectionLike for Connection {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        self.inner().req_packed_command(command)
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        commands: &'a Pipeline,
        skip: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        self.inner().req_packed_commands(commands, skip, count)
    }

    fn get_db(&self) -> i64 {
        if let Self::Single(connection) = self { connection.get_db() } else { 0 }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    #[error(
        "--store must be `embedded`, redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE], \
         redis[s]+sentinel://…HOST[,HOST…]/NAME[/DATABASE] or redis[s]+cluster://…HOST[,HOST…]. \
         Percent-encode any of / ? # % in the password"
    )]
    BadUrl,
    #[error("--store-ca must name a file of certificates in PEM")]
    BadRoots,
    #[error("--store-ca needs a rediss:// URL, since redis:// is not encrypted")]
    RootsWithoutTls,
    #[error("Redis refused the user or the password. Mend them in --store")]
    Refused,
    #[error(
        "the Redis user lacks a permission ({0}). Grant it with `ACL SETUSER USER ~outwarden:* \
         +@read +@write +@scripting +@connection +time +info +role +cluster|slots`"
    )]
    Forbidden(RedisError),
    #[error(
        "Redis may evict keys, and so forget locks and halts: its maxmemory-policy is {0}. \
         Set `maxmemory-policy noeviction`, or give Outwarden a Redis of its own"
    )]
    Evicts(String),
    /// The only one that does not stop the start.
    #[error("{0}")]
    Unreachable(RedisError),
}

impl From<RedisError> for JoinError {
    fn from(error: RedisError) -> Self {
        // Inside a script, each version of Redis words it in its own way.
        let signs = ["NoPerm", "NOPERM", "permission", "user executing the script", "ACL failure"];
        match error.to_string() {
            _ if is_bad_password(&error) => Self::Refused,
            text if signs.iter().any(|sign| text.contains(sign)) => Self::Forbidden(error),
            _ => Self::Unreachable(error),
        }
    }
}

fn is_bad_password(error: &RedisError) -> bool {
    // Choosing a database, or a node of a Cluster, wraps the error in another.
    let signs = ["NOAUTH", "WRONGPASS", "Authentication required", "authentication failed"];
    error.kind() == ErrorKind::AuthenticationFailed
        || signs.iter().any(|sign| error.to_string().contains(sign))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_url_gives_its_password_away() {
        let shown = |url| Address::parse(url, None).map(|address| address.to_string()).ok();
        assert_eq!(shown("redis://me:hunter2@127.0.0.1/3").unwrap(), "redis://127.0.0.1:6379/3");
        assert_eq!(shown("rediss://:hunter%2F2@localhost:1").unwrap(), "rediss://localhost:1/0");
        assert_eq!(
            shown("redis+sentinel://:hunter,2@a,b:1/main/3").unwrap(),
            "redis+sentinel://a:26379,b:1/main/3"
        );
        assert_eq!(
            shown("rediss+cluster://:hunter2@a,b:1").unwrap(),
            "rediss+cluster://a:6379,b:1"
        );
        for bad in [
            "http://:hunter2@localhost",
            "redis://:hunter/2@localhost",
            "redis://me:12?3@localhost",
            "rediss://:hunter2@localhost#insecure",
            "redis+sentinel://me:12/3@localhost/main",
            "redis+sentinel://localhost",
            "redis+cluster://localhost/2",
            "hunter2",
        ] {
            assert_eq!(shown(bad), None);
        }
    }
}
