\echo Use "ALTER EXTENSION pg_dpp UPDATE TO '1.1'" to load this file. \quit
