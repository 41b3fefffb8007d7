package evidence

// Application is an object of the kind Application.
type Application struct{ Meta }
