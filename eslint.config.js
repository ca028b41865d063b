import js from '@eslint/js';
import { importX } from 'eslint-plugin-import-x';
import globals from 'globals';
import tseslint from 'typescript-eslint';

/** The folders of `src`, from the top down. Each may import only from those after it. */
const LAYERS = [
  'interceptors',
  'limiter',
  'scheduling',
  'sharing',
  'pacing',
  'quota',
  'headers',
  'stores',
  'model',
  'util',
];

export default tseslint.config(
  { ignores: ['**/dist', 'coverage'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['compat/consumer/*.js'],
    languageOptions: { globals: globals.jest },
    rules: { '@typescript-eslint/no-require-imports': 'off' },
  },
  {
    files: ['src/**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { 'import-x': importX },
    settings: importX.flatConfigs.typescript.settings,
    rules: {
      // Whatever a user's callback throws is passed on as it is.
      '@typescript-eslint/prefer-promise-reject-errors': 'off',
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
    },
  },
  LAYERS.map((layer, index) => ({
    files: [`src/${layer}/**/*.ts`],
    rules: {
      'no-restricted-imports': [
        'error',
        {
          patterns: [
            {
              regex: `\\.\\./(${['index', ...LAYERS.slice(0, index)].join('|')})\\b`,
              message: 'Imports point only downwards.',
            },
          ],
        },
      ],
    },
  })),
);
