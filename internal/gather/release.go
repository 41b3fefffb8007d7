package gather

import (
	"context"
	"fmt"

	"github.com/lasthop/lasthop/internal/evidence"
)

func (c *Cluster) answerAboutReleases(_ context.Context, question evidence.Question, _ *evidence.Evidence) error {
	return fmt.Errorf("no way is known to find %s", question.Topic())
}
