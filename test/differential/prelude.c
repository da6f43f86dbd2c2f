/*
 * prelude.c
 *	  What every schema has besides its tables: a role, collations, functions.
 */
#include "schema.h"

#define PLPGSQL "STRICT COST 1 LANGUAGE plpgsql AS\n  "

/* Roles belong to the cluster, where another tester may be making the same one. */
const char *const role_prelude =
	"DO 'BEGIN CREATE ROLE " READER ";\n"
	"  EXCEPTION WHEN duplicate_object OR unique_violation THEN NULL; END';\n";

/*
 * Most of the functions return their argument, and make the call show; probes.c
 * tells what each is for.  An error that is swallowed inside fragile() leaves
 * the session with the function's user and setting.
 */
const char *const schema_prelude =
	"DROP SCHEMA IF EXISTS differential CASCADE;\n"
	"CREATE SCHEMA differential;\n"
	"GRANT USAGE ON SCHEMA differential TO " READER ";\n"
	"DO $$ BEGIN\n"
	"  CREATE COLLATION linguistic (provider = icu, locale = 'und');\n"
	"  CREATE COLLATION case_blind\n"
	"    (provider = icu, locale = 'und-u-ks-level2', deterministic = false);\n"
	"EXCEPTION WHEN feature_not_supported THEN\n"
	"  CREATE COLLATION linguistic FROM \"POSIX\";\n"
	"  CREATE COLLATION case_blind FROM \"POSIX\";\n"
	"END $$;\n"
	"CREATE FUNCTION nvl(anycompatible, anycompatible) RETURNS anycompatible IMMUTABLE\n"
	"  PARALLEL SAFE LANGUAGE sql AS 'SELECT COALESCE($1, $2)';\n"
	"CREATE FUNCTION iff(bool, anycompatible, anycompatible) RETURNS anycompatible IMMUTABLE\n"
	"  PARALLEL SAFE LANGUAGE sql AS 'SELECT CASE WHEN $1 THEN $2 ELSE $3 END';\n"
	"CREATE FUNCTION stable(anyelement) RETURNS anyelement STABLE PARALLEL SAFE " PLPGSQL
	"'BEGIN RETURN $1; END';\n"
	"CREATE FUNCTION watched(anyelement) RETURNS anyelement STABLE PARALLEL SAFE " PLPGSQL
	"$$ BEGIN RAISE NOTICE 'saw %', $1; RETURN $1; END $$;\n"
	"CREATE FUNCTION counted(anyelement) RETURNS anyelement VOLATILE " PLPGSQL
	"$$ BEGIN RAISE INFO 'counted'; RETURN $1; END $$;\n"
	"CREATE FUNCTION in_leader(anyelement) RETURNS anyelement STABLE PARALLEL RESTRICTED " PLPGSQL
	"$$ BEGIN ASSERT " IN_LEADER ", 'called in a worker'; RETURN $1; END $$;\n"
	"CREATE FUNCTION fragile(anycompatible, anycompatible) RETURNS anycompatible STABLE\n"
	"  PARALLEL SAFE SECURITY DEFINER SET work_mem = '77kB' " PLPGSQL
	"$$ BEGIN IF $1 = $2 THEN RAISE data_exception; END IF; RETURN $1; END $$;\n"
	"CREATE DOMAIN nonzero AS int4 CHECK (fragile(VALUE, 0) <> 0);\n"
	"CREATE FUNCTION watched_equal(int4, int4) RETURNS bool STABLE PARALLEL SAFE " PLPGSQL
	"$$ BEGIN RAISE NOTICE 'compared %', $1; RETURN $1 = $2; END $$;\n"
	"CREATE OPERATOR === (LEFTARG = int4, RIGHTARG = int4, FUNCTION = watched_equal,\n"
	"  RESTRICT = eqsel);\n";

/*
 * The server is asked for its own socket, so that a reproducer runs anywhere
 * and can reach no other server.  The remote side is always stock.
 */
const char *const loopback_prelude =
	"CREATE EXTENSION IF NOT EXISTS postgres_fdw SCHEMA public;\n"
	"DO $$\n"
	"DECLARE socket text := split_part(current_setting('unix_socket_directories'), ',', 1);\n"
	"BEGIN\n"
	"  IF socket = '' THEN RAISE 'foreign partitions need a Unix socket'; END IF;\n"
	"  EXECUTE format('CREATE SERVER IF NOT EXISTS differential FOREIGN DATA WRAPPER postgres_fdw\n"
	"    OPTIONS (host %L, port %L, dbname %L, options ''-c pg_dpp.enabled=off -c jit=off'')',\n"
	"    socket, current_setting('port'), current_database());\n"
	"  EXECUTE format('CREATE USER MAPPING IF NOT EXISTS FOR CURRENT_USER SERVER differential\n"
	"    OPTIONS (user %L)', current_user);\n"
	"  EXECUTE format('CREATE USER MAPPING IF NOT EXISTS FOR " READER " SERVER differential\n"
	"    OPTIONS (user %L, password_required ''false'')', current_user);\n"
	"END $$;\n";
