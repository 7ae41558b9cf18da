import js from "@eslint/js";
import globals from "globals";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ["error", "smart"],
      "prefer-const": "error",
      "no-restricted-properties": ["error", ...MARKUP.map((property) => ({ property, message: "Text stays text." }))],
      // page.py joins the modules into one script, and knows only named imports and exported declarations.
      "no-restricted-syntax": [
        "error",
        "ImportDefaultSpecifier, ImportNamespaceSpecifier, ImportExpression",
        "ExportDefaultDeclaration, ExportAllDeclaration, ExportSpecifier, ExportNamedDeclaration > [kind='let']",
      ],
    },
  },
];
