-- Tells the coordinator where shard number :shard is.  Its socket moves from run to run.
\set server shard :shard
SET client_min_messages = warning;
CREATE EXTENSION IF NOT EXISTS postgres_fdw;

-- A large fetch_size spares stock PostgreSQL most of its round trips.
CREATE SERVER IF NOT EXISTS :server FOREIGN DATA WRAPPER postgres_fdw
OPTIONS (host '', port '5432', dbname :'DBNAME', fetch_size '10000');
ALTER SERVER :server OPTIONS (SET host :'host');
CREATE USER MAPPING IF NOT EXISTS FOR postgres SERVER :server;
