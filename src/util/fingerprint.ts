import { sha256 } from '@noble/hashes/sha2';
import { bytesToHex } from '@noble/hashes/utils';
import { memo } from './memo.js';

/** Stands for a secret in keys, events and stores. */
export const fingerprint = memo((secret) => bytesToHex(sha256(secret)).slice(0, 12));
