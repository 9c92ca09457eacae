export { Postgres, type PostgresProps, type PostgresRole } from "./postgres.js";
export { ReplicatedService, type ReplicatedServiceProps } from "./replicated-service.js";
export { type Quota, Tenant, type TenantProps } from "./tenant.js";
export { WebService, type WebServiceProps } from "./web-service.js";
