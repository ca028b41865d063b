import type { Route } from './routes.js';

/** Calls in flight that left together: from one worker, on one route, at about one time. */
export interface Flight {
  worker: string;
  route: Route;
  at: number;
  count: number;
}

/** The calls in flight on one key. They are kept by partition, since there can be any number of those. */
export class Flights {
  #total = 0;
  readonly #byPartition = new Map<string | undefined, Flight[]>();

  constructor(flights: Flight[] = []) {
    for (const flight of flights) this.add(flight);
  }

  get total(): number {
    return this.#total;
  }

  all(): Flight[] {
    return [...this.#byPartition.values()].flat();
  }

  /** How many calls are in the flights that `counts` picks: of those that share a partition with `route`, or of all. */
  count(counts: (flight: Flight) => boolean, route?: Route): number {
    let sum = 0;
    for (const flight of route ? (this.#byPartition.get(route.partition) ?? []) : this.all())
      if (counts(flight)) sum += flight.count;
    return sum;
  }

  /** The other routes of its partition that have calls in flight. */
  routesBeside({ name, partition }: Route): Route[] {
    const flights = this.#byPartition.get(partition)?.filter(({ route }) => route.name !== name) ?? [];
    return [...new Map(flights.map(({ route }) => [route.name, route])).values()];
  }

  on(route: Route): number {
    return this.count((flight) => flight.route.name === route.name, route);
  }

  /** A negative `count` takes calls out of their flight, if it is still there. */
  add({ worker, route, at, count }: Flight): void {
    const flights = this.#byPartition.get(route.partition) ?? [];
    const flight = flights.find(
      (each) => each.at === at && each.worker === worker && each.route.name === route.name,
    );
    if (!flight && count < 0) return;
    this.#total += count;
    if (!flight) flights.push({ worker, route, at, count });
    else if (!(flight.count += count)) flights.splice(flights.indexOf(flight), 1);
    if (flights.length) this.#byPartition.set(route.partition, flights);
    else this.#byPartition.delete(route.partition);
  }
}
