// mvcheck's adapter for pg_ivm, inside PGlite. It only carries statements and values: the profile has the rest.

import { createInterface } from "node:readline";
import { PGlite, messages, types } from "@electric-sql/pglite";
import { pg_ivm } from "@electric-sql/pglite-pg_ivm";

/** @typedef {{ id: number, op: string, statements: string[] }} Request */

// The profile creates the extension again in each scenario.
const EMPTY_THE_DATABASE = `
  DROP EXTENSION IF EXISTS pg_ivm CASCADE;
  DO $$ DECLARE name text; BEGIN
    FOR name IN SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)' LOOP
      EXECUTE format('DROP SCHEMA %I CASCADE', name);
    END LOOP;
  END $$;
  CREATE SCHEMA public;
  CREATE SCHEMA test`;
const NEW_SESSION = "RESET ALL; DISCARD TEMP; SET search_path = test, public; SET TimeZone = 'UTC'";

// JavaScript has one type of number, so most numbers travel as tagged text. A type that is not listed is plain text.
/** @type {Record<number, (text: string) => unknown>} */
const ENCODERS = {
  [types.BOOL]: (text) => text === "t",
  [types.INT2]: Number,
  [types.INT4]: Number,
  [types.INT8]: (decimal) => ({ decimal }),
  [types.NUMERIC]: (decimal) => ({ decimal }),
  [types.FLOAT4]: (text) => ({ float: String(Math.fround(Number(text))) }),
  [types.FLOAT8]: (float) => ({ float }),
  [types.DATE]: (date) => ({ date }),
  [types.TIMESTAMP]: (timestamp) => ({ timestamp }),
  [types.TIMESTAMPTZ]: (timestamp) => ({ timestamp }),
  [types.BYTEA]: (text) => ({ bytes: text.slice("\\x".length) }),
  [types.BPCHAR]: (text) => text.trimEnd(),
};

/** pg_ivm asks to be preloaded, and its package does not do that. @type {import("@electric-sql/pglite").Extension} */
const preloaded = {
  name: pg_ivm.name,
  setup: async (pg, options) => ({ ...(await pg_ivm.setup(pg, options)), sharedPreloadLibraries: ["pg_ivm"] }),
};

const database = await PGlite.create({ extensions: { pg_ivm: preloaded } });
const parsers = { ...Object.fromEntries(Object.keys(database.parsers).map((type) => [type, String])), ...ENCODERS };

/** Several statements in one text are one transaction. @param {string} text */
async function run(text) {
  const results = await database.exec(text, { rowMode: "array", parsers });
  // After a trap in WebAssembly, PGlite answers every statement with no rows and no error.
  if (!results.at(-1)?.rows.length && !(await database.exec("SHOW server_version")).at(-1)?.rows.length) {
    throw new Error("PGlite has stopped answering");
  }
  return { rows: results.at(-1)?.rows ?? [], row_count: results.at(-1)?.affectedRows };
}

/** @param {Request} request */
async function answer(request) {
  if (request.op === "hello") {
    const versions = await run("SELECT default_version FROM pg_available_extensions WHERE name = 'pg_ivm'");
    return { protocol: 1, version: versions.rows.flat().join(), profile: "pg_ivm" };
  } else if (request.op === "execute") {
    return { outcome: "done", ...(await run(request.statements.join(";\n"))) };
  }
  // PGlite has one connection, which cannot be closed.
  await run("ROLLBACK");
  await run(request.op === "open" ? `${EMPTY_THE_DATABASE}; ${NEW_SESSION}` : NEW_SESSION);
  return { outcome: "done" };
}

/** Anything but the server's own error, short of a panic, means that it has died. @param {unknown} error */
function failure(error) {
  return error instanceof messages.DatabaseError && error.severity !== "PANIC"
    ? { outcome: "failed", code: error.code, message: error.message }
    : { outcome: "unknown", message: String(error) };
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = /** @type {Request} */ (JSON.parse(line));
  console.log(JSON.stringify({ id: request.id, ...(await answer(request).catch(failure)) }));
}
await database.close();
