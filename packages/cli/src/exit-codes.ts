export const EXIT = { error: 1, changes: 2, unhealthy: 2, consentMissing: 3 } as const;
