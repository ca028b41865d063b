import type { AxiosError, AxiosInstance, AxiosResponse, CreateAxiosDefaults } from 'axios';
import type { Core } from '../limiter/core.js';
import { checkRequestOptions } from '../limiter/settings.js';
import { interceptRequest } from './request.js';
import { interceptError, interceptResponse } from './response.js';

/** Marks an instance that has a limiter. It is registered, so that the two builds see each other's. */
const LIMITER = Symbol.for('axios-quota');
type Instance = AxiosInstance & { [LIMITER]?: Installer };

export function assertFree(instance: Instance): void {
  if (!instance?.interceptors?.request) throw new TypeError('axios-quota: expected an axios instance');
  if (instance[LIMITER]?.active) {
    throw new Error(
      'axios-quota: this instance is already attached, itself or through the parent that created it',
    );
  }
}

/** Puts one limiter's interceptors on instances, and takes them off. */
export class Installer {
  active = true;
  readonly #core: Core;
  readonly #undo: (() => void)[] = [];

  constructor(core: Core) {
    this.#core = core;
  }

  attach(instance: Instance): void {
    if (!this.active) throw new Error('axios-quota: this limiter is detached');
    this.#undo.push(this.#install(instance));
  }

  detach(): void {
    this.active = false;
    for (const undo of this.#undo.splice(0)) undo();
  }

  #install(instance: Instance): () => void {
    assertFree(instance);
    // What is left in the defaults is merged into each request, so it has to suit one.
    checkRequestOptions(instance.defaults.rateLimit || {});
    const core = this.#core;
    const { request, response } = instance.interceptors;
    const onResponse = (value: AxiosResponse) => interceptResponse(core, value);
    const isFirstToSee = () =>
      this.active &&
      (response as { handlers?: ({ fulfilled: unknown } | null)[] }).handlers?.find(Boolean)?.fulfilled ===
        onResponse;

    const requestId = request.use(
      (config) => (this.active ? interceptRequest(core, config, isFirstToSee) : config),
      null,
      { synchronous: true },
    );
    const responseId = response.use(onResponse, (error?: AxiosError) => interceptError(core, error));
    instance[LIMITER] = this;

    // axios gives a child no interceptors. Children are not remembered, since a server may make one per request; `active` turns them off.
    const parent = instance as { create?: (config?: CreateAxiosDefaults) => AxiosInstance };
    const { create } = parent;
    if (create) {
      parent.create = (config) => {
        const child = create(config);
        if (this.active) this.#install(child);
        return child;
      };
    }

    return () => {
      request.eject(requestId);
      response.eject(responseId);
      parent.create = create;
    };
  }
}
