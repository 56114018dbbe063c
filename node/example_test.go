package node_test

import (
	"context"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warrenmq/warren/node"
)

func ExampleStart() {
	broker := must(node.Start(context.Background(), node.Options{}))
	defer broker.Close()

	connection := must(amqp.Dial(broker.URL()))
	defer connection.Close()
	channel := must(connection.Channel())
	orders := must(channel.QueueDeclare("orders", true, false, false, false, nil))
	deliveries := must(channel.Consume(orders.Name, "", true, false, false, false, nil))

	if err := channel.Publish("", orders.Name, false, false, amqp.Publishing{Body: []byte("two carrots")}); err != nil {
		panic(err)
	}
	fmt.Println(string((<-deliveries).Body))
	// Output: two carrots
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
