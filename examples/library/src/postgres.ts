import { Construct } from "constructs";
import {
  Annotations,
  Container,
  type ContainerProps,
  GuestFile,
  GuestGroup,
  GuestPackage,
  GuestResource,
  type GuestResourceProps,
  GuestService,
  GuestUser,
  HealthCheck,
  type Ref,
  Volume,
} from "lxdcdk";

export interface PostgresProps extends Pick<ContainerProps, "profiles" | "limits" | "nics"> {
  /** An image of Debian or Ubuntu. */
  readonly image: string;
  /**
   * The major version, which the image's distribution must have. A new one starts with an empty cluster.
   * @default 15, as in Debian 12
   */
  readonly version?: number;
  /**
   * The pool for its data.
   * @default "default"
   */
  readonly pool?: Ref<"storage-pool">;
  /**
   * The subnets from which roles may log in with their passwords.
   * @default the networks that the server is on
   */
  readonly allowFrom?: readonly string[];
  /**
   * Lines of `postgresql.conf`. A change restarts the server.
   * @default none
   */
  readonly settings?: Readonly<Record<string, string | number>>;
}

/** Fixed, so that the files on the volumes still belong to the server after a rebuild. */
const ID = 5432;
const AS_POSTGRES = { uid: ID, gid: ID, cwd: "/" };
const ACCESS_FILE = "/etc/postgresql-access.conf";

/**
 * A PostgreSQL server in a container. Its data is on volumes, and so outlives a rebuild.
 * @example
 * const db = new Postgres(stack, "db", { image: "images:debian/12" });
 * db.addDatabase("shop", { owner: db.addRole("shop", { password: Secret.fromEnv("DB_PASSWORD") }) });
 */
export class Postgres extends Construct {
  readonly container: Container;
  /** The databases themselves. */
  readonly data: Volume;

  constructor(scope: Construct, id: string, props: PostgresProps) {
    super(scope, id);
    const { version = 15, pool = "default", allowFrom = ["samenet"], settings, ...instance } = props;
    this.data = new Volume(this, "data", { pool });
    // The package takes existing data for a cluster only if that cluster's configuration is there too.
    const config = new Volume(this, "config", { pool });
    const server = new Container(this, "server", {
      ...instance,
      mounts: {
        data: { volume: this.data, path: "/var/lib/postgresql" },
        config: { volume: config, path: "/etc/postgresql" },
      },
      waitFor: { ipv4: true },
    });
    this.container = server;

    new GuestGroup(server, "group", { name: "postgres", gid: ID });
    new GuestUser(server, "user", {
      name: "postgres",
      uid: ID,
      system: true,
      home: "/var/lib/postgresql",
      shell: "/bin/sh",
    });
    const hosts = ["127.0.0.1/32", ...allowFrom].map((from) => `host all all ${from} scram-sha-256\n`);
    const access = new GuestFile(server, "access", {
      path: ACCESS_FILE,
      content: `local all postgres peer\n${hosts.join("")}`,
      group: "postgres",
      mode: "0640",
    });
    new GuestPackage(server, "package", { name: `postgresql-${version}` });
    const lines = Object.entries({ listen_addresses: "*", ...settings, hba_file: ACCESS_FILE });
    const conf = new GuestFile(server, "settings", {
      path: `/etc/postgresql/${version}/main/conf.d/library.conf`,
      content: lines.map(([key, value]) => `${key} = '${String(value).replaceAll("'", "''")}'\n`).join(""),
      owner: "postgres",
      group: "postgres",
    });
    new GuestService(server, "service", { name: `postgresql@${version}-main`, triggers: [access, conf] });
    new HealthCheck(server, "up", { command: ["pg_isready", "--quiet"] });
  }

  /** The address at which clients reach it. Give it a fixed one in `nics`, since DHCP may give a rebuilt guest another. */
  get host(): string {
    return this.container.ipv4Address;
  }

  /** Adds a role that can log in. Give the password as a `Secret`: a new value is noticed, and set. */
  addRole(name: string, { password }: { readonly password: string }): PostgresRole {
    return new PostgresRole(this.container, name, password);
  }

  /** Adds a database. It is dropped when it leaves the code, which needs `--allow-data-loss`. */
  addDatabase(name: string, { owner }: { readonly owner: PostgresRole | string }): GuestResource {
    const variables = { name, owner: typeof owner === "string" ? owner : owner.role };
    return new PostgresObject(this.container, "database", name, {
      value: `owned by ${variables.owner}`,
      read: sql("SELECT 'owned by ' || pg_get_userbyid(datdba) FROM pg_database WHERE datname = :'name'", { name }),
      apply: sql(
        String.raw`SELECT format('CREATE DATABASE %I', :'name') WHERE NOT EXISTS (SELECT FROM pg_database WHERE datname = :'name') \gexec
        ALTER DATABASE :"name" OWNER TO :"owner"`,
        variables,
      ),
      remove: sql('DROP DATABASE IF EXISTS :"name" WITH (FORCE)', { name }),
    });
  }
}

class PostgresObject extends GuestResource {
  constructor(server: Container, type: string, name: string, props: GuestResourceProps) {
    super(server, `${type}-${name}`, { ...AS_POSTGRES, name: `${type}:${name}`, ...props });
    if (Buffer.byteLength(name) > 63) Annotations.of(this).addError("A name has at most 63 bytes.", { field: "name" });
  }
}

/** A role of a `Postgres`. */
export class PostgresRole extends PostgresObject {
  constructor(
    server: Container,
    /** Its name in PostgreSQL. */
    readonly role: string,
    password: string,
  ) {
    const environment = { PGPASSWORD: password };
    const read = `exists=$(echo "SELECT 1 FROM pg_roles WHERE rolname = :'name'" | ${PSQL} -v name="$0")
      [ "$exists" ] || exit 0
      ${PSQL} -w -h 127.0.0.1 -U "$0" -d postgres -c "" 2>/dev/null && echo can log in || echo cannot log in`;
    const apply = String.raw`\getenv password PGPASSWORD
      SELECT format('CREATE ROLE %I', :'name') WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = :'name') \gexec
      ALTER ROLE :"name" LOGIN PASSWORD :'password'`;
    super(server, "role", role, {
      value: "can log in",
      read: { command: ["sh", "-ec", read, role], environment },
      apply: { command: sql(apply, { name: role }), environment },
      // PostgreSQL refuses to drop a role that still owns anything.
      remove: sql('DROP ROLE IF EXISTS :"name"', { name: role }),
      removalImpact: "interrupt",
    });
  }
}

const PSQL = "psql -qAtX -v ON_ERROR_STOP=1";

/** Values are psql variables, which psql quotes, so none of them is read as SQL. */
function sql(statements: string, variables: Readonly<Record<string, string>>): string[] {
  const options = Object.entries(variables).flatMap(([name, value]) => ["-v", `${name}=${value}`]);
  return ["sh", "-c", `printf '%s\\n' "$0" | ${PSQL} "$@"`, statements, ...options];
}
