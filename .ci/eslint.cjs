// TypeScript knows the browser's names, and so finds those that are not defined.
module.exports = [require("@eslint/js").configs.recommended, { rules: { "no-undef": "off" } }];
