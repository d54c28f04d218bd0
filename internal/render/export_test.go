package render

// Providers is for tests that compile values without a site.
var Providers = providers
