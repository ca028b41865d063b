const servers = [];
afterAll(() => Promise.all(servers.map((server) => server.close())));

/** Has a server closed once the file's tests are over. */
export async function kept(starting) {
  const server = await starting;
  servers.push(server);
  return server;
}

/** Waits until a condition holds, on real time. */
export async function eventually(holds) {
  for (let tries = 0; tries < 400; tries++, await new Promise((resolve) => setTimeout(resolve, 25)))
    if (
      await Promise.resolve()
        .then(holds)
        .catch(() => false)
    )
      return;
  throw new Error('It never happened');
}
