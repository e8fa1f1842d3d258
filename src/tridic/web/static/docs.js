// Left to itself, Swagger UI would send the schema to an online validator.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#docs", validatorUrl: null, tryItOutEnabled: true });
